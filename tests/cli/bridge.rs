//! Worlds in real child processes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{command, episodes, json, refused, workplace};

/// Writes `<name>.toml` for a script of the repository.
fn suite(folder: &Path, name: &str, script: &str, arguments: &[&str], more: &str) {
    let script = format!("{}/{script}", env!("CARGO_MANIFEST_DIR"));
    let command = json!([&["python3", "-B", &script], arguments].concat());
    fs::write(
        folder.join(format!("{name}.toml")),
        format!("format = 'tree-planner-bridge/1'\ncommand = {command}\n{more}"),
    )
    .unwrap();
}

#[test]
fn a_child_that_fails_ends_its_episode_and_no_other() {
    let place = workplace();
    suite(
        place.path(),
        "faulty",
        "tests/children/faulty.py",
        &[],
        "timeout = 5",
    );
    let row = &json(
        place.path(),
        "eval --suite faulty.toml --method random --out run",
    )["rows"][0];
    let played = episodes(&place.path().join("run/random"));
    let errors = [
        "exit status: 3",
        "not the expected JSON: \"Loading",
        "no answer to \"act\" in 5s",
        "menu is empty",
        "`scor`",
        "request 1 in place of 2",
        "`SPL`",
    ];
    for (episode, error) in played.iter().zip(errors) {
        assert!(
            episode["error"].as_str().unwrap().contains(error),
            "{episode}"
        );
    }
    // Each keeps the last rate that it was given, and the sound one after them succeeds.
    assert_eq!(
        [&row["errors"], &row["transport_rate"], &played[7]["sr"]],
        [&json!(7), &json!(2.75 / 8.0), &json!(true)]
    );
    let again = |more: &str| {
        let output = super::run(
            place.path(),
            &format!("eval --suite faulty.toml --method random --out run --only [18]-*{more}"),
        );
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(
        again("").contains("\n0 episodes to play")
            && again(" --retry-errors").contains("\n1 episodes to play")
    );
}

#[test]
fn a_child_that_cannot_start_is_refused() {
    let place = workplace();
    for (command, message) in [
        ("['no-such-program']", "cannot start `no-such-program`"),
        (
            "['echo', '{\"protocol\": \"tree-planner-bridge/9\"}']",
            "the child speaks \"tree-planner-bridge/9\"",
        ),
        ("['true']\ntimout = 1", "unknown field `timout`"),
    ] {
        fs::write(
            place.path().join("bad.toml"),
            format!("format = 'tree-planner-bridge/1'\ncommand = {command}"),
        )
        .unwrap();
        refused(
            place.path(),
            "eval --suite bad.toml --method random --out run",
            1,
            message,
        );
    }
}

#[test]
fn recovery_frees_a_pilot_that_is_stuck_at_a_fence() {
    let place = workplace();
    let folder = place.path();
    suite(folder, "yard", "adapters/yard.py", &[], "children = 2");
    // A real model, as the tiny one cannot follow a rule.
    let mut evolve = super::online(
        folder,
        "evolve --suite yard.toml --quick --iterations 1 --model smollm2-135m --out archive",
    );
    assert!(evolve.status().unwrap().success());
    let eval = "eval --suite yard.toml --method driver,qd --only test-[0-3] --switch never --archive archive --model smollm2-135m --out run";
    assert!(super::online(folder, eval).status().unwrap().success());
    let rows = &json(folder, "report run")["rows"];
    let [driver, qd] =
        [0, 1].map(|row| ["sr", "spl", "ne"].map(|name| rows[row][name].as_f64().unwrap()));
    assert!(
        driver[0] == 0.0 && driver[2] > 3.0 && qd[0] > 0.0 && qd[1] > 0.0 && qd[1] < qd[0],
        "{rows}"
    );

    let walked = json(
        folder,
        "eval --suite yard.toml --method qd --only test-0 --archive archive --model . --rollback walk-back --out back",
    );
    assert!(
        walked["rows"][0]["errors"] == 0
            && episodes(&folder.join("back/qd"))[0]
                .to_string()
                .contains("[Return]")
    );
    refused(
        folder,
        "eval --suite yard.toml --method qd --out no",
        1,
        "no archive is built in for navigation",
    );
    refused(
        folder,
        "eval --suite yard.toml --method qd --rollback restore --out no",
        1,
        "cannot be restored",
    );
}

#[test]
fn the_example_robot_reports_failed_steps() {
    let place = workplace();
    suite(place.path(), "robot", "adapters/robot.py", &[], "");
    let row = &json(
        place.path(),
        "eval --suite robot.toml --method random --repeats 10 --out run",
    )["rows"][0];
    assert!(row["errors"] == 0 && row["sr"].as_f64() > Some(0.0));
    assert!(
        json!(episodes(&place.path().join("run/random")))
            .to_string()
            .contains("The can is empty.")
    );
}

/// A stand-in for the checkout of CoELA, with the suite `tdw.toml`.
fn tdw_checkout() -> TempDir {
    let place = workplace();
    for split in ["test", "train"] {
        let folder = place.path().join(format!("dataset/dataset_{split}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join("test_env.json"),
            r#"[{"scene": "5a", "layout": "0_0", "task": "food", "seed": 1}]"#,
        )
        .unwrap();
    }
    for module in ["tdw_gym.py", "lm_agent.py"] {
        fs::write(
            place.path().join(module),
            include_str!("../children/gym.py"),
        )
        .unwrap();
    }
    suite(place.path(), "tdw", "adapters/tdw_mat.py", &["."], "");
    place
}

#[test]
fn the_tdw_adapter_plays_the_menu_on_a_stand_in_for_the_gym() {
    let place = tdw_checkout();
    let row = &json(
        place.path(),
        "eval --suite tdw.toml --method greedy --out run",
    )["rows"][0];
    let played = &episodes(&place.path().join("run/greedy"))[0];
    let steps: Vec<_> = played["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| &event["action"])
        .collect();
    assert_eq!(
        steps,
        [
            "[Grasp] <apple> (7)",
            "[Explore]",
            "[GoTo] <bedroom> (2000)",
            "[Explore]",
            "[Deliver]"
        ],
        "{played}"
    );
    assert_eq!([&row["transport_rate"], &row["efficiency"]], [1.0, 0.75]);
    assert_eq!(played["house"], "5_0");
    assert!(!place.path().join("killed").exists());
    let written = walkdir::WalkDir::new(place.path()).into_iter().flatten();
    let mut written: Vec<_> = written.map(|entry| entry.into_path()).collect();
    written.retain(|path| {
        let name = path.to_string_lossy();
        name.ends_with("_metadata.json") || name.ends_with(".log")
    });
    let is_ours = |path: &PathBuf| path.starts_with(place.path().join("results/tree-planner"));
    assert!(
        written.len() == 2 && written.iter().all(is_ours),
        "{written:?}"
    );
}

#[test]
fn the_tdw_adapter_tells_a_crash_from_giving_up_and_reports_a_refused_grasp() {
    let place = tdw_checkout();
    let play = |mishap: &str, out: &str| {
        let line = format!("eval --suite tdw.toml --method greedy --out {out}");
        let output = command(place.path(), &line).env("MISHAP", mishap).output();
        let episode = episodes(&place.path().join(out).join("greedy")).remove(0);
        (output.unwrap().status.code(), episode)
    };
    let (code, crashed) = play("numpy has no attribute 'int'", "crashed");
    assert!(code == Some(1) && crashed["error"].is_string());
    let (code, gave_up) = play("invalid action for 10 times", "gave-up");
    assert!(code == Some(0) && gave_up["error"].is_null());
    let (_, refused) = play("refusal", "refused");
    assert_eq!(
        refused["events"][0]["error"],
        "The simulator refused the action."
    );
    assert!(refused["events"][1]["error"].is_null());
}

#[test]
fn a_move_to_the_side_goes_where_the_camera_saw_the_opening() {
    let adapters = format!("{}/adapters", env!("CARGO_MANIFEST_DIR"));
    let script = "import math, navigation, vln_ce\n\
        for side, turn in [('left', navigation.LEFT), ('right', navigation.RIGHT)]:\n\
        \x20   actions = navigation.moves(vln_ce.Cma.side_turns)[side][1]\n\
        \x20   assert 1 / 3 < math.tan(actions.count(turn) * navigation.TURN) < 1";
    let mut python = Command::new("python3");
    python.args(["-B", "-c", script]).current_dir(adapters);
    assert!(python.status().unwrap().success());
}

#[test]
fn a_folder_refuses_a_child_whose_modules_or_files_have_changed() {
    let place = tempfile::tempdir().unwrap();
    let folder = place.path();
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    let head = include_str!("../../adapters/robot.toml");
    fs::create_dir(folder.join("garden")).unwrap();
    write("bridge.py", include_str!("../../adapters/bridge.py"));
    write(
        "robot.py",
        &format!("import rules\n{}", include_str!("../../adapters/robot.py")),
    );
    write("rules.py", "from garden.limits import LIMIT");
    write("garden/limits.py", "LIMIT = 1");
    write("map.csv", "1");
    write("robot.toml", head);
    write("mapped.toml", &format!("{head}files = ['map.csv']"));
    let eval = |name: &str| format!("eval --suite {name}.toml --method random --out {name}-run");
    json(folder, &eval("robot"));
    json(folder, &eval("mapped"));

    write("plot.py", "print('no part of the child')");
    json(folder, &eval("robot"));
    write("garden/limits.py", "LIMIT = 100");
    refused(folder, &eval("robot"), 1, "file garden was");
    write("map.csv", "2");
    refused(folder, &eval("mapped"), 1, "file map.csv was");
}

#[test]
fn a_command_runs_only_where_it_is_named_and_is_shown_and_recorded() {
    let place = workplace();
    let folder = place.path();
    fs::create_dir(folder.join("theirs")).unwrap();
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    write(
        "theirs/transport",
        "format = 'tree-planner-bridge/1'\ncommand = ['touch', 'ran']",
    );
    write(
        "theirs/e.toml",
        "suite = 'transport'\nmethod = 'greedy'\nonly = 'test-00*'",
    );
    let rows = json(folder, "eval --experiment theirs/e.toml --out native");
    assert_eq!(rows["rows"][0]["settings"]["world"], "native simulator");
    assert!(!folder.join("theirs/ran").exists());

    suite(folder, "robot", "adapters/robot.py", &[], "");
    write("theirs/e.toml", "suite = 'robot.toml'\nmethod = 'random'");
    refused(
        folder,
        "eval --experiment theirs/e.toml --out no",
        1,
        "no suite \"theirs/robot.toml\"",
    );
    let said = super::said(folder, "eval --suite robot.toml --method random --out run");
    assert!(said.starts_with("Starting [\"python3\", \"-B\""), "{said}");
    let run = fs::read_to_string(folder.join("run/random/run.json")).unwrap();
    assert!(run.contains("adapters/robot.py"));
}

/// Plays `spawner.py`. Each process that it starts holds standard error open for two minutes, and then says
/// there that it has survived.
fn spawner(folder: &Path, mode: &str) -> Child {
    suite(
        folder,
        mode,
        "tests/children/spawner.py",
        &[mode],
        "timeout = 900",
    );
    let line = format!("eval --suite {mode}.toml --method random --out {mode}");
    let mut eval = command(folder, &line);
    eval.stdout(Stdio::null()).stderr(Stdio::piped());
    eval.spawn().unwrap()
}

#[test]
fn what_a_child_has_started_ends_with_it() {
    let place = tempfile::tempdir().unwrap();
    for (mode, outcome) in [("crash", "(exit status: 3)"), ("exit", "a: success")] {
        let output = spawner(place.path(), mode).wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            said.contains(outcome) && !said.contains("survived"),
            "{said}"
        );
    }
}

#[test]
fn a_busy_child_and_what_it_has_started_end_when_the_planner_is_killed() {
    let place = tempfile::tempdir().unwrap();
    let mut eval = spawner(place.path(), "busy");
    let mut lines = BufReader::new(eval.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line == "busy"));
    eval.kill().and_then(|()| eval.wait()).unwrap();
    assert!(lines.all(|line| !line.contains("survived")));
}

#[test]
fn a_model_is_told_the_last_steps_of_a_bridge() {
    let place = workplace();
    suite(place.path(), "robot", "adapters/robot.py", &[], "");
    json(
        place.path(),
        "eval --suite robot.toml --only full-can --method coela-scored --model . --out run",
    );
    let played = &episodes(&place.path().join("run/coela-scored"))[0];
    let first = played["events"][1]["chosen"].as_u64().unwrap() as usize;
    let first = played["events"][1]["children"][first]["action"]
        .as_str()
        .unwrap();
    let prompt = played["events"][3]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains(&format!("My last steps: {first}.")),
        "{prompt}"
    );
}

#[test]
fn a_child_s_code_and_data_count_however_it_is_started_and_its_output_does_not() {
    let opening = r#"
import os
LIMIT = open("the limit.txt").read() + open(os.path.join("maps", "yard.csv")).read()
print("started", file=open("robot.log", "a"))
# Its results are in run, beside each run.json, and its suite is robot.toml.
"#;
    let robot = format!("import rules\n{}", include_str!("../../adapters/robot.py"));
    for command in [
        "['python3', 'robot.py']",
        "['python3', '-m', 'robot']",
        "['sh', 'start.sh']",
        "['sh', '-c', 'exec python3 robot.py']",
    ] {
        let place = tempfile::tempdir().unwrap();
        let folder = place.path();
        let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
        fs::create_dir(folder.join("maps")).unwrap();
        write("bridge.py", include_str!("../../adapters/bridge.py"));
        write("start.sh", "exec python3 -m robot 2>> errors.txt");
        let suite = format!("format = 'tree-planner-bridge/1'\ncommand = {command}");
        write("robot.toml", &suite);
        let sources = [
            ("robot.py", robot.as_str()),
            ("rules.py", opening),
            ("the limit.txt", "1"),
            ("maps/yard.csv", "1"),
        ];
        sources.iter().for_each(|(name, text)| write(name, text));
        let eval = "eval --suite robot.toml --method random --out run";
        json(folder, eval);
        write("robot.toml", &format!("{suite}\ntimeout = 61"));
        json(folder, eval);
        for (name, text) in sources {
            write(name, &format!("{text}\n# edited"));
            refused(folder, eval, 1, "holds a run with other settings");
            write(name, text);
        }
        json(folder, eval);
    }
}
