//! What each layer must not know, checked on its source.

use std::fs;
use std::path::{Path, PathBuf};

use tree_planner::world::virtualhome::verbs;
use walkdir::WalkDir;

/// Each Rust file under a folder of the crate, with its lines that are neither comments nor tests.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut sources = Vec::new();
    for entry in WalkDir::new(root.join(folder)) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|end| end == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|&line| line != "#[cfg(test)]");
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            let name = path.strip_prefix(root).unwrap();
            sources.push((name.into(), code.collect::<Vec<_>>().join("\n")));
        }
    }
    assert!(!sources.is_empty(), "{folder} has no sources");
    sources
}

/// The name of each folder in `src/world`, so that a new world is checked too.
fn worlds() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/world");
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .filter(|entry| entry.path().is_dir())
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}

#[test]
fn the_runner_and_the_report_use_no_particular_world() {
    let mut modules = worlds();
    modules.push("household".into());
    for (path, code) in [sources("src/experiment"), sources("src/report")].concat() {
        if path.starts_with("src/experiment/suites") || path.starts_with("src/experiment/import") {
            continue;
        }
        for module in &modules {
            let is_used = code.contains(&format!("{module}::"));
            assert!(!is_used, "{} uses {module}", path.display());
        }
    }
}

#[test]
fn no_planner_spells_a_verb_of_a_house() {
    for (path, code) in sources("src/planner") {
        for verb in verbs() {
            let is_spelled = code.contains(&format!("\"{}\"", verb.name));
            assert!(!is_spelled, "{} spells {}", path.display(), verb.name);
        }
    }
}
