//! Run folders, a search and an archive in the formats of version 0.1.0.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{json, run};

fn copy_of_released() -> TempDir {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference/released");
    let place = tempfile::tempdir().unwrap();
    for entry in WalkDir::new(&source).min_depth(1) {
        let from = entry.unwrap().into_path();
        let to = place.path().join(from.strip_prefix(&source).unwrap());
        if from.is_dir() {
            fs::create_dir(to).unwrap();
        } else {
            fs::copy(from, to).unwrap();
        }
    }
    place
}

#[test]
fn an_older_run_folder_is_reported_and_taken_up() {
    let place = copy_of_released();
    let place = place.path();
    let report = json(place, "report run --all --figures figures --episode pear");
    assert_eq!(report["rows"][0]["sr"], 1.0);
    assert_eq!(report["rows"][0]["wrong_finished"], 0.0);
    assert_eq!(report["rows"][1]["transport_rate"], 1.0);
    let failures = report["tables"]["failures"].as_array().unwrap();
    assert_eq!(failures.len(), 1, "only the first row is held to goals");
    let mut figures = fs::read_dir(place.join("figures")).unwrap();
    assert!(figures.any(|file| {
        file.unwrap()
            .path()
            .to_string_lossy()
            .ends_with("route.svg")
    }));

    let output = run(place, "eval --suite hut.toml --method rhp --out run");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("0 episodes to play"), "{said}");
    super::refused(
        place,
        "eval --suite household-dev --only shut_the_fridge@cottage --method gold --out run",
        1,
        "houses_with_everyday_rules was unset",
    );
}

#[test]
fn older_runs_with_a_model_open_whole() {
    let place = copy_of_released();
    let line = "report planned --all --html page.html --figures figures --episode *";
    let report = json(place.path(), line);
    let rows = report["rows"].as_array().unwrap();
    let column = |name: &str| Value::from_iter(rows.iter().map(|row| row[name].clone()));
    assert_eq!(column("method"), json!(["qd", "tree", "outcome-tree"]));
    assert_eq!(column("trained_on"), json!([1, 0, 0]));
    assert_eq!(
        rows[1]["tokens"],
        json!({ "billed": 873.0, "computed": 157.0 })
    );
    assert_eq!(report["tables"]["archive"][0]["search_billed"], 1270);
    let tree = "figures/2-tree-pear.97cfbe87531a.0.tree-1.svg";
    assert!(place.path().join(tree).exists());
}

#[test]
fn an_older_search_and_its_archive_are_taken_up() {
    let place = copy_of_released();
    let place = place.path();
    let same = "--suite pantry.toml --model random:tiny --kernel portable --frames 60";
    let eval = format!("eval {same} --method qd --archive search --out planned");
    assert_eq!(json(place, &eval)["engine_tokens"], 0);
    let evolve = format!("evolve {same} --population 2 --iterations 0 --episodes 1 --out search");
    let finished = json(place, &evolve);
    assert_eq!(
        finished["tokens"],
        json!({ "billed": 1270, "computed": 403 })
    );
    fs::remove_file(place.join("search/archive.json")).unwrap();
    assert_eq!(json(place, &evolve), finished);
}
