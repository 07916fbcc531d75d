//! `evolve`, and `eval` in the transport world.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{command, json, refused, workplace};

const SEEDS: &str =
    "[[seeds]]\nact = ['Hm. Go.']\n[[seeds]]\nsense = ['Oh. Look.']\nact = ['Hm. Stay.']";

#[test]
fn a_killed_search_resumes_to_the_same_archive_and_eval_uses_it() {
    let place = workplace();
    let (folder, evolve) = (
        place.path(),
        "evolve --suite transport --model . --seeds seeds.toml --frames 500 --quick --iterations 6",
    );
    fs::write(folder.join("seeds.toml"), SEEDS).unwrap();
    let whole = json(folder, &format!("{evolve} --out whole"));
    assert!(whole["elites"].as_u64() >= Some(1) && whole["tokens"]["billed"].as_u64() > Some(0));

    let mut child = command(folder, &format!("{evolve} --out killed"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stderr.take().unwrap())
        .lines()
        .find(|line| line.as_ref().unwrap().starts_with("[3/"));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(json(folder, &format!("{evolve} --out killed")), whole);
    let [archive, resumed] = ["whole", "killed"]
        .map(|out| fs::read_to_string(folder.join(out).join("archive.json")).unwrap());
    assert!(archive == resumed && archive.contains("train-00") && !archive.contains("test-"));
    refused(
        folder,
        &format!("{evolve} --out whole --seed 1"),
        1,
        "seed was 0 and is now 1",
    );

    let eval = "eval --suite transport --method qd --model . --only test-0[01]* --frames 500 --archive whole --stall 1";
    let row = &json(folder, &format!("{eval} --rollback restore --out run"))["rows"][0];
    assert!(row["transport_rate"].is_number() && row["switches"].is_number() && row["errors"] == 0);
    let tables = &json(folder, "report run --table main,archive")["tables"];
    assert_eq!(
        [&tables["main"][0]["world"], &tables["main"][0]["rollback"]],
        ["native simulator", "restore (simulator-assisted)"]
    );
    assert_eq!(tables["archive"][0]["elites"], whole["elites"]);
    refused(
        folder,
        "eval --suite household --method qd --archive whole --out no",
        1,
        "for the world \"transport\"",
    );
}

#[test]
fn the_shipped_study_goes_from_the_search_to_a_table_beside_the_paper() {
    let place = workplace();
    let study = include_str!("../../experiments/qd-plan.toml").replace(
        "[evolve]",
        "[evolve]\npopulation = 2\niterations = 0\nepisodes = 1",
    );
    fs::write(place.path().join("study.toml"), study).unwrap();
    json(
        place.path(),
        "eval --experiment study.toml --method rhp,qd --model . --only test-00* --repeats 1 --out run",
    );
    let table = &json(place.path(), "report run --table transport")["tables"]["transport"];
    let paper: Vec<_> = table
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["paper_total"].clone())
        .collect();
    assert_eq!(
        json!(paper),
        json!([
            0.28, 0.39, 0.41, 0.41, 0.31, null, null, null, null, null, null, null, null
        ])
    );
}

#[test]
fn every_method_plays_the_transport_world_and_both_built_in_archives_work() {
    let place = workplace();
    let methods = "coela,coela-scored,react,reflexion,tot,qd,tree,greedy,random";
    let small = "--model . -n 2 --max-tokens 60 --max-corrections 1";
    let rows = json(
        place.path(),
        &format!(
            "eval --suite transport --only test-00* --frames 60 --method {methods} {small} --out run"
        ),
    );
    assert!(
        rows["rows"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["errors"] == 0 && row["steps"].as_f64() > Some(0.0)),
        "{rows}"
    );
    let house = json(
        place.path(),
        &format!("eval --suite chores.toml --method qd --prompts . {small} --out house"),
    );
    assert!(house["rows"][0]["errors"] == 0 && house["rows"][0]["switches"].is_number());
}

#[test]
fn what_cannot_work_is_refused_before_a_model_loads() {
    let place = workplace();
    let walled = json!({
        "format": "tree-planner-transport/1",
        "houses": { "h": { "origin": [0, 0], "grid": [".#."], "bed": [0, 0], "rooms": [{ "kind": "Bedroom", "min": [0, 0], "max": [1, 0] }] } },
        "entries": [{ "id": "e", "house": "h", "start": [0, 0], "targets": [{ "id": 1, "name": "pear", "position": [1, 0] }] }],
    });
    fs::write(place.path().join("walled.json"), walled.to_string()).unwrap();
    for (line, code, message) in [
        (
            "eval --suite household --method coela",
            1,
            "`coela` cannot play in the household world",
        ),
        (
            "eval --suite transport --method gold",
            1,
            "`gold` cannot play in the transport world",
        ),
        (
            "eval --suite transport --method rhp --only train*",
            1,
            "--split test",
        ),
        (
            "eval --suite transport --method qd --archive .",
            1,
            "has no archive.json",
        ),
        ("eval --suite transport --method rhp --load 5", 2, "3 or 4"),
        (
            "eval --suite walled.json --method rhp",
            1,
            "entry e: the pear at [1.0, 0.0] cannot be reached",
        ),
        ("evolve --suite household", 1, "only test episodes"),
        (
            "evolve --suite transport --episodes 25",
            1,
            "24 train episodes",
        ),
        ("evolve --suite transport --population 1", 2, "at least 2"),
    ] {
        refused(place.path(), &format!("{line} --out run"), code, message);
    }
    assert!(!place.path().join("run").exists());
}

#[test]
fn the_manual_s_suite_plays_in_any_language_and_its_slips_are_named() {
    let place = workplace();
    let manual = include_str!("../../docs/formats.md")
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let write = |from: &str, to: &str| {
        fs::write(place.path().join("s.toml"), manual.replace(from, to)).unwrap()
    };
    let eval = |out: &str| format!("eval --suite s.toml --method greedy --out {out}");
    let [english, german] = ["Bedroom", "Schlafzimmer"].map(|kind| {
        write("Bedroom", kind);
        json(place.path(), &eval(kind))["rows"][0]["efficiency"]
            .as_f64()
            .unwrap()
    });
    assert!(english > 0.5 && english == german);
    for (from, to, message) in [
        ("position = [0, 1]", "position = [0, 0.9, 1]", "two numbers"),
        ("position = [0, 1]", "position = [0, nan]", "two numbers"),
        (
            "bed = [5.5,",
            "bed = [55,",
            "the bed at [55.0, 0.5] lies outside",
        ),
        (
            "kind = \"Bedroom",
            "name = \"Bedroom",
            "unknown field `name`",
        ),
        ("min = [3.2,", "min = [7.2,", "min must not be above"),
        (
            "origin = [0, 0]",
            "origin = [0, 0",
            "TOML parse error at line",
        ),
    ] {
        write(from, to);
        refused(place.path(), &eval("no"), 1, message);
    }
}
