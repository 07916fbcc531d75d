//! VirtualHome 2.x graphs and `import wah`, on a made-up apartment in the shape of the public ones.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{json, play_plan, refused, run, write_json};

/// It has no character and no edge between its rooms, and its counter is closed but cannot be opened.
fn apartment() -> Value {
    let room = |id, class| json!({ "id": id, "class_name": class, "category": "Rooms" });
    let node = |id, class, properties: &[&str], states: &[&str]| {
        json!({
            "id": id, "class_name": class, "properties": properties, "states": states, "bounding_box": null,
        })
    };
    let edge = |(from, to)| json!({ "from_id": from, "relation_type": "INSIDE", "to_id": to });
    let in_rooms = [(3, 2), (4, 2), (5, 1), (6, 1), (7, 1), (8, 1)];
    let in_furniture = [(7, 5), (8, 6)];
    json!({
        "nodes": [
            room(1, "kitchen"),
            room(2, "livingroom"),
            node(3, "coffeetable", &["SURFACES"], &[]),
            node(4, "coffeetable", &["SURFACES"], &[]),
            node(5, "kitchencounter", &["SURFACES"], &["CLOSED"]),
            node(6, "fridge", &["CAN_OPEN", "CONTAINERS"], &["CLOSED"]),
            node(7, "apple", &["GRABBABLE"], &[]),
            node(8, "cupcake", &["GRABBABLE"], &[]),
        ],
        "edges": in_rooms.into_iter().chain(in_furniture).map(edge).collect::<Vec<_>>(),
    })
}

fn task(id: u32, goal: Value) -> Value {
    json!({
        "task_id": id, "task_name": "snack", "env_id": 3, "init_graph": apartment(), "init_room": "livingroom",
        "task_goal": goal, "nl_instructions": ["An apple and a cupcake, please", "Not this one"],
    })
}

fn import(place: &Path) -> Value {
    let snack = json!({ "on_apple_coffeetable": 1, "on_cupcake_coffeetable": 1 });
    let tasks = [task(0, snack), task(1, json!({ "sit_sofa": 1 }))];
    write_json(&place.join("tasks.json"), &json!(tasks));
    let names = json!({ "coffeetable": "coffee table", "livingroom": "living room" });
    write_json(&place.join("names.json"), &names);
    json(
        place,
        "import wah tasks.json --names names.json --out suite.json",
    )
}

/// Brings the apple to the first coffee table, and the cupcake to the one with this number.
fn snack(table: u32) -> String {
    format!(
        "[Walk] <kitchen> (1); [Walk] <fridge> (1); [Open] <fridge> (1); [Find] <cupcake> (1); [Grab] <cupcake> (1); \
         [Walk] <apple> (1); [Grab] <apple> (1); [Walk] <coffee_table> (1); [PutBack] <apple> (1) <coffee_table> (1); \
         [Walk] <coffee_table> ({table}); [PutBack] <cupcake> (1) <coffee_table> ({table})"
    )
}

#[test]
fn wah_is_played_under_reactree_s_rules() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let imported = import(place);
    assert_eq!(imported["entries"], 1);
    assert_eq!(imported["unscored"][0]["id"], "snack_1");
    let play = |plan: &str| play_plan(place, "suite.json", "snack_0", plan);

    let right = play(&snack(1));
    assert_eq!(right["task"], "An apple and a cupcake, please");
    assert_eq!(right["sr"], true);

    let spread = play(&snack(2));
    assert_eq!(spread["gcr"], 0.5, "one table must serve both goals");

    let unseen = play("[Walk] <apple> (1)");
    assert_eq!(unseen["events"][0]["error"], "The apple cannot be found.");

    let idle = |steps| "[Walk] <kitchen> (1); ".repeat(steps);
    assert_eq!(play(&(idle(188) + &snack(1)))["sr"], true);
    let late = play(&(idle(189) + &snack(1)));
    assert_eq!(late["ending"], "cut_off");
    assert_eq!(late["steps"], 199);
    assert_eq!(late["sr"], false);
}

#[test]
fn a_file_that_is_not_wah_is_refused_with_the_cause() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let good = task(0, json!({ "on_apple_coffeetable": 1 }));
    let mut lost = good.clone();
    lost["init_room"] = "attic".into();
    for (tasks, message) in [
        (json!([]), "has no tasks"),
        (json!([{ "task_id": 0 }]), "missing field `task_name`"),
        (json!([good, good]), "has the task snack_0 twice"),
        (json!([lost]), "no room \"attic\""),
    ] {
        write_json(&place.join("tasks.json"), &tasks);
        refused(place, "import wah tasks.json --out suite.json", 1, message);
    }
}

#[test]
fn a_graph_of_virtualhome_2_is_a_scene() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let replay = |graph: &Value, script: &str| -> Vec<bool> {
        write_json(&place.join("graph.json"), graph);
        fs::write(place.join("script.txt"), script.replace(';', "\n")).unwrap();
        let output = run(place, "replay script.txt --scene graph.json --json");
        let steps = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        steps.map(|step| step.unwrap()["ok"] == true).collect()
    };
    let carry = "[Walk] <apple> (1); [Grab] <apple> (1); [Walk] <coffeetable> (1); \
                 [PutIn] <apple> (1) <coffeetable> (1); [PutBack] <apple> (1) <coffeetable> (1)";
    assert_eq!(replay(&apartment(), carry), [true, true, true, false, true]);

    let mut seated = apartment();
    let character = json!({ "id": 9, "class_name": "character" });
    seated["nodes"].as_array_mut().unwrap().push(character);
    seated["edges"].as_array_mut().unwrap().extend([
        json!({ "from_id": 9, "relation_type": "INSIDE", "to_id": 2 }),
        json!({ "from_id": 9, "relation_type": "SITTING", "to_id": 3 }),
    ]);
    let leave = "[Walk] <kitchen> (1); [StandUp]; [Walk] <kitchen> (1)";
    assert_eq!(replay(&seated, leave), [false, true, true]);
}
