//! `outcome-tree`: from what the model says to what the agent does.

use tree_planner::planner::{Ending, Lever, Method, Settings, Task};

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

/// Each list is a sample, with `;` between its lines. Those with a colon are facts, and the others steps.
fn play(task: &str, lists: &[&str]) -> Played {
    let samples = lists
        .iter()
        .map(|list| format!("{}\n[End]", list.replace("; ", "\n")));
    let (facts, steps): (Vec<_>, Vec<_>) = samples.partition(|sample| sample.contains(':'));
    let without = match (steps.is_empty(), facts.is_empty()) {
        (true, _) => Lever::Steps,
        (_, true) => Lever::Facts,
        _ => Lever::Nothing,
    };
    let settings = Settings {
        samples: lists.len(),
        without,
        ..Settings::default()
    };
    let replies = [steps, facts]
        .into_iter()
        .filter(|samples| !samples.is_empty());
    play_in(
        HOUSE,
        &Task::new(task),
        Method::OutcomeTree,
        &settings,
        replies.collect(),
    )
}

#[track_caller]
fn check(task: &str, lists: &[&str], story: &str) {
    assert_eq!(play(task, lists).outcome(), (Ending::Finished, story));
}

#[test]
fn the_action_table_supplies_the_steps() {
    check(
        "Toast",
        &["toaster: switched on"],
        "Walk bathroom; Walk toaster; PlugIn toaster; SwitchOn toaster",
    );
    check(
        "Be polite",
        &["kitchen visitor: greeted"],
        "Walk visitor; Greet visitor",
    );
    check(
        "Greet the guest",
        &["greet the guest"],
        "Walk bathroom; Walk visitor; Greet visitor",
    );
    check(
        "Work",
        &["study: you are there"],
        "!Walk study; Walk door; Open door; Walk study",
    );
}

#[test]
fn a_hidden_thing_is_searched_for_and_its_container_left_as_it_was() {
    let search = "!Walk milk; Walk fridge; SwitchOff fridge; Open fridge; Find milk; Grab milk; Close fridge; SwitchOn fridge";
    check("Get milk", &["milk: in your hand"], search);
}

#[test]
fn the_object_is_one_on_which_the_action_changes_something() {
    check(
        "Dark",
        &["kitchen light: switched off"],
        "Walk light; Walk light; SwitchOff light",
    );
    check(
        "Move",
        &["soap: on the kitchen sink"],
        "Walk soap; Grab soap; Walk sink; PutBack soap sink",
    );
    check(
        "Scrub",
        &["kitchen sink: scrubbed"],
        "Walk sink; Walk sink; Wash sink",
    );
    assert!(
        play("Scrub", &["soap: scrubbed"])
            .story
            .ends_with("Wash soap")
    );
    let once = "Grab cup; Walk sink; PutBack cup sink";
    check(
        "Rinse two cups",
        &["cups: in the kitchen sink"],
        &format!("Walk cup; {once}; Walk cup; {once}"),
    );
    assert!(
        play("Greet every visitor", &["visitor: greeted"])
            .story
            .matches("Greet")
            .count()
            == 1
    );
    let all = play("Rinse all the cups", &["cups: in the kitchen sink"]);
    assert_eq!(
        (all.ending, all.story.matches("PutBack").count()),
        (Ending::Finished, 2)
    );
}

#[test]
fn votes_settle_clashes_and_sitting_comes_last() {
    let lists = [
        "chair: you sit on it; cup: in your hand",
        "chair: you sit on it; cup: in your hand",
        "cup: in the sink",
    ];
    assert!(
        play("Rest", &lists)
            .story
            .starts_with("Walk cup; Grab cup; ")
            && play("Rest", &lists).story.ends_with("; Sit chair")
    );
    assert!(!play("Rest", &lists).story.contains("sink"));
    let lists = [
        "soap: on the table",
        "soap: on the table",
        "soap: on the table",
        "soap: on the chair",
        "soap: on the chair",
    ];
    assert!(
        play("Soap to chair", &lists).story.ends_with("chair")
            && play("Move soap", &lists).story.ends_with("table")
    );
}

#[test]
fn of_a_list_of_steps_only_what_lasts_is_brought_about() {
    let steps = [
        "go to the bathroom; open the fridge; pick up the cup from the table; put the cup in the basin",
    ];
    check(
        "Put a cup in water",
        &steps,
        "Walk cup; Grab cup; Walk bathroom; Walk sink; PutIn cup sink",
    );
    check(
        "Dark",
        &["switch off the light in the bathroom"],
        "Walk bathroom; Walk light; SwitchOff light",
    );
}

#[test]
fn steps_and_facts_vote_together() {
    let lists = [
        "pick up the soap",
        "put the soap on the chair",
        "soap: on the chair",
        "soap: on the table",
    ];
    assert!(
        play("Move the soap", &lists)
            .story
            .ends_with("PutBack soap chair")
    );
}

#[test]
fn a_task_about_what_the_house_lacks_is_refused() {
    assert_eq!(
        play("Wash the zebra", &["zebra: clean; soap: in your hand"]).outcome(),
        (Ending::Refused, "")
    );
    let lists = [
        "pick up the cup; put the cup in the zeppelin",
        "cup: in the zeppelin",
    ];
    assert_eq!(
        play("Put the cup in the zeppelin", &lists).outcome(),
        (Ending::Refused, "")
    );
    assert!(
        play(
            "Wash the zebra and the chair",
            &["zebra: clean; chair: clean"]
        )
        .story
        .ends_with("Wash chair")
    );
    assert!(
        play(
            "Wake me and open the fridge",
            &["wake me up; open the fridge door"]
        )
        .story
        .contains("Open fridge")
    );
    assert!(
        play("Feed the cat", &["cat: fed"])
            .story
            .ends_with("Walk cat")
    );
}

#[test]
fn what_is_true_already_is_neither_undone_nor_done_elsewhere() {
    check(
        "Turn off the kitchen light",
        &["kitchen light: switched off"],
        "",
    );
    let lists = [
        "fridge: closed",
        "fridge: closed",
        "fridge: closed",
        "fridge: open",
        "fridge: open",
    ];
    assert!(!play("Keep the fridge shut", &lists).story.contains("Open"));
}
