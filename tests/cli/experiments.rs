//! `eval` and `report`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;

use super::{command, json, refused, run, workplace};

const EVAL: &str =
    "eval --suite chores.toml --method gold,tree --model . -n 3 --max-tokens 60 --prompts .";

fn without_seconds(mut report: Value) -> Value {
    report["rows"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|row| (row["seconds"], row["intervals"]["seconds"]) = Default::default());
    report["rows"].take()
}

#[test]
fn shards_and_resumed_runs_equal_a_whole_run() {
    let place = workplace();
    let json = |line: &str| json(place.path(), line);
    let whole = without_seconds(json(&format!("{EVAL} --repeats 2 --out whole")));
    assert_eq!(
        [&whole[0]["method"], &whole[0]["sr"], &whole[0]["steps"]],
        [&json!("gold"), &json!(1.0), &json!(2.0)]
    );
    assert_eq!(
        [
            &whole[1]["method"],
            &whole[1]["episodes"],
            &whole[1]["errors"]
        ],
        [&json!("tree"), &json!(4), &json!(0)]
    );

    for shard in 0..3 {
        json(&format!(
            "{EVAL} --repeats 2 --shard {shard}/3 --parallel 1 --out shard{shard}"
        ));
    }
    assert_eq!(json("report shard2 shard0")["rows"][0]["missing"], 1);
    assert_eq!(without_seconds(json("report shard2 shard0 shard1")), whole);
    assert_eq!(
        without_seconds(json(&format!("{EVAL} --repeats 2 --out shard0"))),
        whole
    );
    assert_eq!(
        json(&format!("{EVAL} --repeats 2 --out shard0"))["engine_tokens"],
        0
    );
    refused(place.path(), "report shard0 shard1", 1, "would count twice");
}

#[test]
fn a_run_folder_refuses_other_settings_and_other_tasks() {
    let place = workplace();
    let before = json(place.path(), &format!("{EVAL} --out run"));
    refused(
        place.path(),
        &format!("{EVAL} --out run --seed 5"),
        1,
        "seed was 0 and is now 5",
    );
    refused(
        place.path(),
        &format!("{EVAL} --out run --kernel plain"),
        1,
        "kernel was",
    );
    fs::write(
        place.path().join("hut.toml"),
        "start = 'den'\n[rooms]\nden = ['lamp', 'bed']",
    )
    .unwrap();
    refused(place.path(), &format!("{EVAL} --out run"), 1, "suite was");
    assert_eq!(json(place.path(), "report run")["rows"], before["rows"]);
}

#[test]
fn an_episode_that_ends_in_an_error_counts_as_a_failure() {
    let place = workplace();
    run(
        place.path(),
        "eval --suite chores.toml --method tree --model . --max-tokens 8000 --only switch* --out run",
    );
    let row = &json(place.path(), "report run")["rows"][0];
    assert_eq!(
        [&row["episodes"], &row["errors"], &row["exec"], &row["gcr"]],
        [&json!(1), &json!(1), &json!(0.0), &json!(0.0)]
    );
}

/// Every episode of a run folder, without its times.
fn records(folder: &Path) -> BTreeMap<PathBuf, Value> {
    let files = walkdir::WalkDir::new(folder)
        .min_depth(3)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let record = |path: PathBuf| {
        let mut episode: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        episode["seconds"].take();
        episode["events"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|event| event["seconds"] = Value::Null);
        (path.strip_prefix(folder).unwrap().into(), episode)
    };
    files
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .map(record)
        .collect()
}

#[test]
fn a_killed_run_and_two_processes_at_once_end_as_an_unbroken_run() {
    let place = workplace();
    let eval = |rest: &str| {
        let methods = "tree,best-first,iterative,local-replan,global-replan";
        let limits = "-n 3 --max-tokens 40 --max-steps 2 --max-corrections 1 --repeats 20";
        format!("eval --suite chores.toml --method {methods} --model . --prompts . {limits} {rest}")
    };
    let start = |rest| {
        command(place.path(), &eval(rest))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    json(place.path(), &eval("--out whole"));
    let whole = records(&place.path().join("whole"));
    assert!(whole.len() == 200 && whole.values().all(|episode| episode["error"].is_null()));

    let mut killed = start("--out broken --parallel 1");
    BufReader::new(killed.stderr.as_mut().unwrap())
        .lines()
        .find(|line| line.as_ref().unwrap().starts_with("[3/"));
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!((3..200).contains(&records(&place.path().join("broken")).len()));
    // What a kill in the middle of a write leaves.
    fs::write(
        place.path().join("broken/tree/episodes/.tmpAbCdEf"),
        "{\"id\": ",
    )
    .unwrap();
    for process in [start("--out broken --parallel 3"), start("--out broken")] {
        assert!(process.wait_with_output().unwrap().status.success());
    }
    assert!(records(&place.path().join("broken")) == whole);

    // Alone, a method has no other's answers to draw on, and is charged the same.
    json(
        place.path(),
        &eval("--out alone").replace("tree,best-first,iterative,local-replan,", ""),
    );
    assert!(
        records(&place.path().join("alone"))
            .iter()
            .all(|(path, episode)| whole[path] == *episode)
    );
}

#[test]
fn an_experiment_file_sweeps_what_each_method_reads_and_flags_override_it() {
    let place = workplace();
    let file = "\u{feff}suite = '../chores.toml'\r\nmodel = '..'\r\nprompts = '..'\r\nonly = 'plug*'\r\nseed = 7\r\n\
        max_tokens = 30\r\nmax_steps = 1\r\nsamples = [1, 2]\r\n\
        [[runs]]\r\nmethod = ['tree', 'Iterative']\r\nmax_corrections = [0, 1]\r\n\
        [[runs]]\r\nmethod = 'gold'\r\nprotocol = 'official'\r\n";
    fs::create_dir(place.path().join("plans")).unwrap();
    fs::write(place.path().join("plans/sweep.toml"), file).unwrap();
    let rows = |flags: &str| {
        json(
            place.path(),
            &format!("eval --experiment plans/sweep.toml {flags}"),
        )["rows"]
            .take()
    };
    let labels = |rows: &Value| {
        Value::from_iter(
            rows.as_array()
                .unwrap()
                .iter()
                .map(|row| row["label"].clone()),
        )
    };
    let trees = [(0, 1), (0, 2), (1, 1), (1, 2)]
        .map(|(most, n)| format!("tree max_corrections={most} samples={n}"));
    let all = rows("--out all");
    assert_eq!(
        labels(&all),
        json!(
            [
                &trees[..],
                &["iterative".into(), "gold protocol=official".into()]
            ]
            .concat()
        )
    );
    assert_eq!([&all[0]["settings"]["seed"], &all[0]["episodes"]], [7, 1]);

    let some =
        rows("--out some --method tree,local-replan -n 3 --max-corrections 2 --seed 0 --repeats 2");
    assert_eq!(labels(&some), json!(["tree", "local-replan"]));
    assert_eq!(
        [
            &some[0]["settings"]["samples"],
            &some[0]["settings"]["seed"],
            &some[0]["episodes"]
        ],
        [3, 0, 2]
    );
    // An arm that a wider sweep names differently is not played again.
    fs::rename(
        place.path().join("all/iterative"),
        place.path().join("all/renamed"),
    )
    .unwrap();
    assert_eq!(
        json(place.path(), "eval --experiment plans/sweep.toml --out all")["engine_tokens"],
        0
    );
    fs::rename(
        place.path().join("all/renamed"),
        place.path().join("all/iterative"),
    )
    .unwrap();
    refused(
        place.path(),
        "eval --experiment plans/sweep.toml --out all --max-steps 2",
        1,
        "max_steps was 1",
    );

    for (text, message) in [
        (
            "sample = 3",
            "no setting `sample` (did you mean \"samples\"?)",
        ),
        ("samples = [5, 0]", "samples = 0: the number of samples"),
        ("samples = []", "`samples` has no value"),
        ("method = 'tre'", "no method \"tre\""),
        (
            "[[runs]]\nmethod = 'tree'\nseed = 1",
            "`seed` holds for all runs",
        ),
        (
            "[[runs]]\nmethod = 'tree'\n[[runs]]\nsamples = 2",
            "a run has no method",
        ),
        (
            "method = 'best-first'\ngold_plan = true\nlanguage = 'sampled'",
            "a gold plan is not sampled",
        ),
        ("method = 'gold'", "names no suite"),
        ("suite = 'household'", "names no method"),
    ] {
        fs::write(place.path().join("bad.toml"), text).unwrap();
        refused(
            place.path(),
            "eval --experiment bad.toml --out bad",
            1,
            message,
        );
    }
    for name in ["paper", "quick", "results", "deciding", "ablation"] {
        json(
            place.path(),
            &format!("eval --experiment {name} --suite household --method gold --out {name}"),
        );
    }
}

const ERRANDS: &str = r#"
houses = ["cottage"]
[[tasks]]
name = "Radio"
goals = ["radio is on"]
plan = "[Walk] <radio> (1)\n[SwitchOn] <radio> (1)"
[[tasks]]
name = "Milk"
goals = ["character near milk"]
[[tasks]]
name = "Window"
goals = ["window is open"]
plan = "[Walk] <window> (1)\n[Open] <window> (1)"
[[tasks]]
name = "Keys"
goals = ["keys in hand"]
"#;

#[test]
fn given_plans_are_scored_under_either_protocol() {
    let place = workplace();
    let plans = json!({
        "radio@cottage": "1. [walk] <radio> (1)\r\n2. [SwitchOn] <radio> (1)\r\n3. [SwitchOff] <radio> (1)",
        "milk@cottage": ["[Walk] <milk> (1)", "[End]"],
        "keys@cottage": null,
        "window@cottage": ["[Walk] <window> (1)", "[Open] <window> (1)", "[Walk] <keys> (1)", "[Grab] <keys> (1)"],
    });
    fs::write(place.path().join("errands.toml"), ERRANDS).unwrap();
    fs::write(place.path().join("plans.json"), plans.to_string()).unwrap();
    let eval = "eval --suite errands.toml --method given --plans plans.json";
    json(place.path(), &format!("{eval} --out strict"));
    json(
        place.path(),
        &format!("{eval} --out official --protocol official"),
    );

    // Officially, the radio counts while it is on, and the milk is found inside the closed fridge.
    let report = json(place.path(), "report strict official --all");
    let figures = |row: &Value| {
        json!([
            row["label"],
            row["sr"],
            row["exec"],
            row["errors"],
            row["steps"]
        ])
    };
    assert_eq!(
        figures(&report["rows"][0]),
        json!(["given", 0.25, 0.5, 1, 2.0])
    );
    assert_eq!(
        figures(&report["rows"][1]),
        json!(["given protocol=official", 0.75, 0.75, 1, 1.25])
    );
    let tables = &report["tables"];
    assert_eq!(
        [&tables["paired"][0]["minus"], &tables["paired"][0]["sr"]],
        [&json!("given"), &json!(0.5)]
    );
    assert_eq!(
        [
            &tables["successes"][0]["ratio"],
            &tables["successes"][0]["side_effects"]
        ],
        [2.0, 1.0]
    );
    assert_eq!(
        [
            &tables["lengths"][0]["length"],
            &tables["lengths"][1]["length"]
        ],
        ["1-5", "unknown"]
    );
    assert_eq!(
        tables["objects"],
        json!([{ "suite": "errands", "step": 1, "plans": 2, "new_objects": 1.0 }, { "suite": "errands", "step": 2, "plans": 2, "new_objects": 0.0 }])
    );

    fs::write(place.path().join("plans.json"), r#"{"radio@cotage": ""}"#).unwrap();
    refused(
        place.path(),
        &format!("{eval} --out other"),
        1,
        "did you mean \"radio@cottage\"",
    );
    fs::write(
        place.path().join("plans.json"),
        r#"{"radio@cottage": "", "radio@cottage": ""}"#,
    )
    .unwrap();
    refused(
        place.path(),
        &format!("{eval} --out other"),
        1,
        "has two plans",
    );
}

#[test]
fn the_analyses_add_up_to_the_main_table() {
    let place = workplace();
    let eval = "eval --suite chores.toml --model . --prompts . -n 3 --max-tokens 60 --max-steps 2 --repeats 2";
    json(
        place.path(),
        &format!("{eval} --method tree,iterative --gold-plan --out run"),
    );
    let report = json(place.path(), "report run --all --price 2000000");
    let (tree, tables, number) = (&report["rows"][0], &report["tables"], |value: &Value| {
        value.as_f64().unwrap()
    });
    assert_eq!(
        [&tree["label"], &report["rows"][1]["label"]],
        ["tree gold_plan=true", "iterative"]
    );
    for kind in ["billed", "computed"] {
        let phases = tables["phases"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["method"] == tree["label"]);
        assert_eq!(
            phases.map(|row| number(&row[kind])).sum::<f64>(),
            number(&tree["tokens"][kind])
        );
    }
    assert_eq!(
        number(&tables["tokens"][0]["episode_cost"]),
        2.0 * number(&tree["tokens"]["billed"])
    );
    // The gold plan is in every tree, but it is not one of the samples.
    assert_eq!(
        [&tables["samples"][2]["n"], &tables["samples"][2]["best_sr"]],
        [&json!(3), &json!(0.0)]
    );
    assert!(number(&tables["decisions"][0]["critical"]) >= 4.0);

    let text = |format| {
        String::from_utf8(run(place.path(), &format!("report run --format {format}")).stdout)
            .unwrap()
    };
    assert!(text("csv").starts_with("method,episodes,errors,exec,exec_low,exec_high,sr,"));
    assert!(
        text("markdown").contains("\n| iterative | 4 | 0 | ")
            && text("latex").ends_with("\\end{tabular}\n")
    );
}

#[test]
fn with_the_goals_shown_the_action_table_meets_them_and_says_so() {
    let place = workplace();
    let eval = "eval --suite household-dev --method action-table --out run";
    refused(place.path(), eval, 1, "needs --show-goals");
    let row = json(place.path(), &format!("{eval} --show-goals"))["rows"][0].take();
    assert_eq!(
        [&row["label"], &row["sr"]],
        [&json!("action-table show_goals=true"), &json!(1.0)]
    );
}

#[test]
fn only_random_weights_are_labelled_as_timing_only() {
    let place = workplace();
    let eval = "eval --suite chores.toml --method best-first -n 1 --max-tokens 8";
    let label =
        |more: &str| json(place.path(), &format!("{eval} {more}"))["rows"][0]["label"].take();
    assert_eq!(label("--model . --prompts . --out real"), "best-first");
    assert_eq!(
        label("--model random:tiny --out random"),
        "best-first (random weights, timing only)"
    );
}

#[test]
fn a_setting_that_the_world_does_not_read_makes_no_second_run() {
    let place = workplace();
    fs::write(
        place.path().join("sweep.toml"),
        "suite = 'chores.toml'\nmethod = 'gold'\nframes = [100, 200]",
    )
    .unwrap();
    assert_eq!(
        json(place.path(), "eval --experiment sweep.toml --out run")["rows"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_setting_that_a_run_lacks_is_named() {
    let (place, eval) = (
        workplace(),
        "eval --suite transport --method greedy --shard 0/24 --out run",
    );
    json(place.path(), eval);
    refused(
        place.path(),
        &format!("{eval} --split train"),
        1,
        "split was unset",
    );
}
