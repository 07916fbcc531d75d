//! `import`, on made-up data in the shapes of the public ones.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::Value;
use tree_planner::world::virtualhome::house;
use zip::write::SimpleFileOptions;

use super::{json, refused};

/// Programs by id, their graphs, and labels for some.
fn files() -> Vec<(String, String)> {
    let graph = house("cottage").unwrap();
    let id = |class| graph.ids_of(class).next().unwrap();
    let step = |verb: &str, class| format!("[{verb}] <{class}> (1.{})\r\n", id(class));
    let programs = [
        (
            "1_1",
            ["WALK", "SWITCHON", "TOUCH"]
                .map(|verb| step(verb, "radio"))
                .concat(),
        ),
        (
            "2_1",
            ["WALK", "TOUCH", "SWITCHON"]
                .map(|verb| step(verb, "radio"))
                .concat(),
        ),
        (
            "3_1",
            ["WALK", "TOUCH"].map(|verb| step(verb, "keys")).concat(),
        ),
    ];
    let goals = json!({ "vh_goal": {
        "goal": [{ "id": id("radio"), "state": "ON" }, { "id": id("radio"), "state": "PLUGGED_IN" }],
        "actions": ["SWITCHON", "PUSH|TOUCH"],
    }});
    let labels = json!({ "scene_1": { "Listen": { "1_1": goals, "2_1": goals } } });
    let mut files = vec![(
        "data/task_state_LTL_formula_accurate.json".into(),
        labels.to_string(),
    )];
    for (index, (name, steps)) in programs.into_iter().enumerate() {
        // Each start has an object that the others lack.
        let mut start = json!(graph);
        start["nodes"]
            .as_array_mut()
            .unwrap()
            .push(json!({ "id": 9000 + index, "class_name": "dust" }));
        files.push((
            format!("data/programs/file{name}.txt"),
            format!("\u{feff}Listen\r\nI listen.\r\n\r\n\r\n{steps}"),
        ));
        files.push((
            format!("data/graphs/file{name}.json"),
            json!({ "init_graph": start }).to_string(),
        ));
    }
    files
}

fn unpack(folder: &Path) {
    for (name, text) in files() {
        fs::create_dir_all(folder.join(&name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
}

#[test]
fn eai_imports_with_its_required_actions_and_names_what_it_leaves_out() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    unpack(place);
    let mut wheel = zip::ZipWriter::new(fs::File::create(place.join("eai.whl")).unwrap());
    for (name, text) in files() {
        wheel
            .start_file(name, SimpleFileOptions::default())
            .unwrap();
        wheel.write_all(text.as_bytes()).unwrap();
    }
    wheel.finish().unwrap();

    let unscored = json!([{ "id": "3_1", "reason": "EAI labels no goals for it" }]);
    let expected = json!({ "entries": 2, "unscored": unscored, "gold_fails": ["2_1"] });
    assert_eq!(json(place, "import eai eai.whl --out a.json"), expected);
    json(place, "import eai data --out b.json");
    let suite =
        |name| serde_json::from_slice::<Value>(&fs::read(place.join(name)).unwrap()).unwrap();
    assert_eq!(suite("a.json"), suite("b.json"));
    assert_eq!(
        suite("a.json")["entries"][1]["setup"]["nodes_added"][0]["id"],
        9001
    );

    // The second program does its two actions in the wrong order, and so meets two of the three goals that did not
    // hold at the start.
    let row = json(place, "eval --suite a.json --method gold --out run")["rows"][0].take();
    assert_eq!(
        [&row["exec"], &row["sr"], &row["gcr"]],
        [1.0, 0.5, (1.0 + 2.0 / 3.0) / 2.0]
    );
    refused(place, "import eai eai.whl --out a.json", 1, "a.json exists");
    refused(
        place,
        "import eai a.json --out c.json",
        1,
        "not a whole wheel",
    );
    refused(
        place,
        "import eai data/graphs --out c.json",
        1,
        "has no task_state",
    );
}

#[test]
fn programs_import_with_their_changes_as_goals() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    unpack(place);
    let imported = json(
        place,
        "import virtualhome data/programs --graphs data/graphs --out all.json",
    );
    assert_eq!(
        imported["unscored"],
        json!([{ "id": "file3_1", "reason": "it changes nothing for good" }])
    );
    let row = json(place, "eval --suite all.json --method gold --out run")["rows"][0].take();
    assert_eq!([&row["episodes"], &row["sr"]], [&json!(2), &json!(1.0)]);
    let one = json(
        place,
        "import virtualhome data/programs/file1_1.txt --graphs data/graphs/file2_1.json --out one.json",
    );
    assert_eq!(one["entries"], 1);
}
