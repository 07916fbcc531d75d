//! Run folders that version 0.1.0 wrote.

use std::fs;
use std::path::Path;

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
