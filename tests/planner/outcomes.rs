//! `outcome-tree`: from what the model says to what the agent does.

use tree_planner::planner::{Ending, Method, Settings, Task};

use super::{Played, play_in};

const HOUSE: &str = r#"
start = "kitchen"
closed_doors = [["kitchen", "study"]]
doors = [["kitchen", "bathroom"]]
[rooms]
kitchen = ["table", "2 cup on table", "sink", "fridge is on", "milk in fridge", "light", "chair", "visitor", "cat"]
bathroom = ["sink is dirty", "soap on sink", "light is on", "toaster is unplugged"]
study = ["painting"]
[classes]
visitor = "person"
cat = "lookable"
fridge = "can_open has_switch"
"#;

/// Each list is a sample, with `;` between its outcomes.
fn play(task: &str, lists: &[&str]) -> Played {
    let samples = lists.iter().map(|list| format!("{}\n[End]", list.replace("; ", "\n"))).collect();
    let settings = Settings { samples: lists.len(), ..Settings::default() };
    play_in(HOUSE, &Task::new(task), Method::OutcomeTree, &settings, vec![samples])
}

#[track_caller]
fn check(task: &str, lists: &[&str], story: &str) {
    assert_eq!(play(task, lists).outcome(), (Ending::Finished, story));
}

#[test]
fn the_action_table_supplies_the_steps() {
    check("Toast", &["toaster: switched on"], "Walk bathroom; Walk toaster; PlugIn toaster; SwitchOn toaster");
    check("Be polite", &["kitchen visitor: greeted"], "Walk visitor; Greet visitor");
    check("Work", &["study: you are there"], "!Walk study; Walk door; Open door; Walk study");
}

#[test]
fn a_hidden_thing_is_searched_for_and_its_container_left_as_it_was() {
    let search =
        "!Walk milk; Walk fridge; SwitchOff fridge; Open fridge; Find milk; Grab milk; Close fridge; SwitchOn fridge";
    check("Get milk", &["milk: in your hand"], search);
}

#[test]
fn the_object_is_one_on_which_the_action_changes_something() {
    check("Dark", &["kitchen light: switched off"], "Walk bathroom; Walk light; SwitchOff light");
    check("Move", &["soap: on the kitchen sink"], "Walk soap; Grab soap; Walk sink; PutBack soap sink");
    check("Scrub", &["kitchen sink: scrubbed"], "Walk bathroom; Walk sink; Wash sink");
    assert!(play("Scrub", &["soap: scrubbed"]).story.ends_with("Wash soap"));
    let once = "Grab cup; Walk sink; PutIn cup sink";
    check("Rinse two cups", &["cups: in the kitchen sink"], &format!("Walk cup; {once}; Walk cup; {once}"));
}

#[test]
fn votes_settle_clashes_and_sitting_comes_last() {
    let lists =
        ["chair: you sit on it; cup: in your hand", "chair: you sit on it; cup: in your hand", "cup: in the sink"];
    assert!(
        play("Rest", &lists).story.starts_with("Walk cup; Grab cup; ")
            && play("Rest", &lists).story.ends_with("; Sit chair")
    );
    assert!(!play("Rest", &lists).story.contains("sink"));
    let lists =
        ["soap: on the table", "soap: on the table", "soap: on the table", "soap: in your hand", "soap: in your hand"];
    assert!(
        play("Get soap", &lists).story.ends_with("Grab soap")
            && play("Soap to table", &lists).story.contains("PutBack")
    );
}

#[test]
fn a_task_about_what_the_house_lacks_is_refused() {
    assert_eq!(play("Wash the zebra", &["zebra: clean; soap: in your hand"]).outcome(), (Ending::Refused, ""));
    assert!(play("Feed the cat", &["cat: fed"]).story.ends_with("Walk cat"));
}
