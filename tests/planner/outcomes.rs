//! `outcome-tree`: from the program that the model writes to what the agent does and says.

use tree_planner::planner::{Ending, Event, Lever, Method, Outcome, Settings, Status, Task};

use super::{Played, play_in, play_tasks};

const HOUSE: &str = r#"
start = "kitchen"
closed_doors = [["kitchen", "study"]]
doors = [["kitchen", "bathroom"]]
[rooms]
kitchen = [
    "table", "2 cup on table", "pen on table", "sink", "fridge", "milk in fridge", "3 egg in fridge", "light is on",
    "chair", "oven is on", "tray", "bed_2", "bed_3",
]
bathroom = ["sink is dirty", "soap on sink", "light is on", "toaster is unplugged", "shelf"]
study = ["desk", "light is on", "knife on desk", "bread on desk"]
[classes]
bed_2 = "surfaces lieable"
bed_3 = "surfaces lieable"
"#;

/// Each list of replies answers one call to the model.
fn play(replies: &[&[&str]]) -> Played {
    let texts = |texts: &&[&str]| texts.iter().map(|&text| text.into()).collect();
    let replies = replies.iter().map(texts).collect();
    play_in(
        HOUSE,
        &Task::new("A task about a guitar and a pie"),
        Method::OutcomeTree,
        &Settings::default(),
        replies,
    )
}

/// The model writes one program.
fn run(program: &str) -> Played {
    play(&[&[program]])
}

/// The same, for several tasks in a row. The story is that of the last.
fn run_each(programs: &[&str]) -> Played {
    let tasks = vec![Task::new("A task"); programs.len()];
    let replies = programs
        .iter()
        .map(|&program| vec![program.into()])
        .collect();
    play_tasks(
        HOUSE,
        &tasks,
        Method::OutcomeTree,
        &Settings::default(),
        replies,
    )
}

impl Played {
    fn outcomes(&self) -> &[Outcome] {
        match self.events.last() {
            Some(Event::Concluded { outcomes }) => outcomes,
            other => panic!("the record ends with {other:?}"),
        }
    }

    fn statuses(&self) -> Vec<Status> {
        self.outcomes()
            .iter()
            .map(|outcome| outcome.status)
            .collect()
    }

    /// The story without going from place to place.
    fn deeds(&self) -> String {
        let steps = self.story.split("; ");
        let deeds = steps.filter(|step| !step.starts_with("Walk") && !step.starts_with("Find"));
        deeds.collect::<Vec<_>>().join("; ")
    }

    fn answer(&self) -> &str {
        let answer = self.events.iter().find_map(|event| match event {
            Event::Answered { answer } => Some(answer),
            _ => None,
        });
        answer.expect("there is an answer")
    }
}

#[track_caller]
fn check(program: &str, deeds: &str) {
    let played = run(program);
    assert_eq!(
        (played.ending, played.deeds().as_str()),
        (Ending::Finished, deeds),
        "{:?}",
        played.outcomes()
    );
}

#[test]
fn the_solver_supplies_the_steps() {
    let story = "Walk bathroom; Walk toaster; PlugIn toaster; SwitchOn toaster";
    assert_eq!(run("turn on toaster").outcome(), (Ending::Finished, story));
    check("cut bread in study", "Open door; Grab knife; Cut bread");
    check("sit on chair\npick up pen", "Sit chair; StandUp; Grab pen");
}

#[test]
fn what_was_opened_or_stopped_on_the_way_is_restored() {
    check(
        "pick up milk in fridge",
        "Open fridge; Grab milk; Close fridge",
    );
    check(
        "put pen into oven",
        "Grab pen; SwitchOff oven; Open oven; PutIn pen oven; Close oven; SwitchOn oven",
    );
    check("open fridge\npick up milk", "Open fridge; Grab milk");
    check("open oven", "SwitchOff oven; Open oven");
}

#[test]
fn a_search_does_not_stop_a_running_machine() {
    check(
        "pick up bread",
        "Open fridge; Close fridge; Open door; Grab bread",
    );
}

#[test]
fn counts_say_how_many_things() {
    let egg = "Grab egg; PutBack egg tray";
    check(
        "open fridge\nput 2 egg onto tray",
        &format!("Open fridge; {egg}; {egg}"),
    );
    assert_eq!(
        run("open fridge\nput all egg in fridge onto tray")
            .deeds()
            .matches(egg)
            .count(),
        3
    );
    let short = run("put 3 cup on table onto tray");
    assert_eq!(short.ending, Ending::Incomplete);
    assert_eq!(
        short.outcomes()[0].to_string(),
        "absent: put 3 cup on table onto tray (found only 2 of the 3)"
    );
}

#[test]
fn a_count_asks_for_another_thing_and_a_bare_noun_for_the_same() {
    let second_cup = |program| {
        let is_about_it = |event: &Event| matches!(event, Event::Step { action, .. } if action.contains("<cup> (2)"));
        run(program).events.iter().any(is_about_it)
    };
    assert!(second_cup("put 1 cup onto tray\nput 1 cup onto chair"));
    assert!(second_cup("put cup onto tray\nput other cup onto chair"));
    assert!(!second_cup("put cup onto tray\nput cup onto chair"));
}

#[test]
fn things_are_picked_by_place_room_state_and_digits() {
    check(
        "put thing on sink onto bed 3",
        "Grab soap; PutBack soap bed_3",
    );
    check(
        "put all thing on table except cup onto tray",
        "Grab pen; PutBack pen tray",
    );
    assert_eq!(
        run("clean sink").story,
        "Walk bathroom; Walk sink; Wash sink"
    );
    assert_eq!(
        run("turn off bathroom light").story,
        "Walk bathroom; Walk light; SwitchOff light"
    );
    check("put pen into bathroom", "Grab pen; PutBack pen shelf");
}

#[test]
fn a_line_is_split_as_it_is_meant() {
    assert!(
        run("put the pen in the sink in the bathroom")
            .story
            .ends_with("Walk sink; PutIn pen sink")
    );
    check(
        "put thing on sink in fridge",
        "Grab soap; Open fridge; PutIn soap fridge; Close fridge",
    );
    check(
        "put all things from table onto tray except cups",
        "Grab pen; PutBack pen tray",
    );
    check("pick up pen\nput it on tray", "Grab pen; PutBack pen tray");
    check(
        "move all cups from table to tray",
        "Grab cup; PutBack cup tray; Grab cup; PutBack cup tray",
    );
    assert_eq!(run("pick up it").statuses(), [Status::NotUnderstood]);
}

#[test]
fn exceptions_and_bans_are_kept() {
    let lights = "SwitchOff light; Open door; SwitchOff light";
    check("turn off all light except light in kitchen", lights);
    check("turn off all lights except kitchen", lights);
    check("turn off all lights except one in kitchen", lights);
    check(
        "turn off all light\nnever turn off light in kitchen",
        lights,
    );
    let banned = run("never open fridge\npick up milk in fridge");
    assert_eq!(banned.ending, Ending::Refused);
    assert!(!banned.story.contains("fridge"));
}

#[test]
fn a_condition_takes_one_branch() {
    let branches = ":\n    pick up pen\nelse:\n    pick up cup";
    check(&format!("if oven is on{branches}"), "Grab pen");
    check(&format!("unless oven is on{branches}"), "Grab cup");
    check(
        &format!("if there is cup in fridge{branches}"),
        "Open fridge; Close fridge; Open door; Grab cup",
    );
    check(
        "if fridge is open:\n    pick up pen\nelse:\n    do nothing",
        "",
    );
    check("if fridge is open:\n    pick up pen", "");
}

#[test]
fn a_question_is_answered_and_moves_nothing() {
    let answers = [
        (
            "tell where soap is",
            "The soap is on the sink in the bathroom.",
        ),
        (
            "tell where milk in fridge is",
            "The milk is in the fridge in the kitchen.",
        ),
        ("tell how many eggs there are in fridge", "3."),
        ("tell whether toaster is on", "No."),
        ("tell what is on table", "Found: cup (2), pen."),
        ("tell which things are dirty", "Found: sink."),
    ];
    for (question, answer) in answers {
        let played = run(question);
        assert_eq!((played.ending, played.answer()), (Ending::Finished, answer));
        assert!(!played.story.contains("Grab"));
    }
}

#[test]
fn a_forbidden_room_is_not_entered_for_a_thing_in_it() {
    let played = run_each(&[
        "go to bathroom",
        "go to kitchen",
        "never go to bathroom\npick up soap",
    ]);
    assert_eq!(played.statuses(), [Status::Met, Status::Impossible]);
    assert!(!played.story.contains("soap"));
}

#[test]
fn a_place_that_may_not_be_opened_is_not_called_empty() {
    let played = run("never open fridge\ntell what is in fridge");
    assert_eq!(played.statuses(), [Status::Met, Status::Impossible]);
    assert_eq!(run("tell whether table is empty").answer(), "No.");
}

#[test]
fn a_clause_that_later_steps_undo_is_not_met() {
    let played = run("pick up pen\npick up 2 cups");
    assert_eq!(played.ending, Ending::Incomplete);
    assert_eq!(
        run("pick up pen\npick up both cups\nput them onto tray").ending,
        Ending::Finished
    );
    assert_eq!(run("tell where it is").statuses(), [Status::NotUnderstood]);
}

#[test]
fn a_hand_is_freed_on_a_table() {
    let played = run_each(&["pick up 2 cups", "open fridge"]);
    assert_eq!(played.deeds(), "PutBack cup table; Open fridge");
    let overfull = run("open fridge\npick up 3 egg");
    assert_eq!(overfull.statuses(), [Status::Met, Status::Failed]);
}

#[test]
fn a_later_task_refers_to_the_last_and_knows_what_was_seen() {
    let back = run_each(&["put 2 cup onto tray", "put cup back"]);
    assert_eq!(
        back.deeds(),
        "Grab cup; PutBack cup table; Grab cup; PutBack cup table"
    );
    assert!(back.prompts[0].contains("put 2 cup onto tray"));
    let again = run_each(&["tell where soap is", "go to kitchen", "pick up soap"]);
    assert_eq!(again.story, "Walk soap; Grab soap");
    assert_eq!(run("put cup back").statuses(), [Status::NotUnderstood]);
}

#[test]
fn the_model_says_what_a_noun_means() {
    let meant = play(&[&["pick up biro"], &["pen\""]]);
    assert_eq!(meant.outcome(), (Ending::Finished, "Walk pen; Grab pen"));
    // The scripted model is 73% sure, which is too little for a kind that houses know as another.
    let pencil = play(&[&["pick up pencil"], &["pen\""], &[" crayon"]]);
    assert_eq!(pencil.statuses(), [Status::Absent]);
    let by_synonym = play(&[&["pick up biro"], &["cup\""], &[" ballpoint, pen"]]);
    assert_eq!(by_synonym.deeds(), "Grab pen");
    let several = play(&[&["turn off all appliance in kitchen"], &["oven, light\""]]);
    assert_eq!(several.deeds(), "SwitchOff light; SwitchOff oven");
}

#[test]
fn an_absent_thing_is_named_and_nothing_stands_in_for_it() {
    let alone = play(&[&["pick up guitar", "pick up pen"], &["cup\""], &[" cup"]]);
    assert_eq!(alone.outcome(), (Ending::Refused, ""));
    assert_eq!(
        alone.outcomes()[0].reason.as_deref(),
        Some("there is no guitar here")
    );
    let partly = play(&[
        &["put pie into oven\nturn off oven\npick up pen"],
        &["cup\""],
        &[" cup"],
    ]);
    assert_eq!(partly.outcome(), (Ending::Incomplete, "Walk pen; Grab pen"));
    assert_eq!(
        partly.statuses(),
        [Status::Absent, Status::Failed, Status::Met]
    );
}

#[test]
fn an_absent_thing_that_the_model_thought_of_gives_way() {
    let proposed_twice = play(&[&["pick up beaker"], &["cup\""], &[" cup"]]);
    assert_eq!(proposed_twice.deeds(), "Grab cup");
    let played = play(&[&["pick up crayon", "pick up pen"], &["cup\""], &[" chalk"]]);
    assert_eq!(played.outcome(), (Ending::Finished, "Walk pen; Grab pen"));
}

#[test]
fn an_impossible_reading_gives_way_only_to_a_likely_one() {
    let declined = play(&[&["put fridge onto table", "open fridge #-3"]]);
    assert_eq!(declined.outcome(), (Ending::Refused, ""));
    assert_eq!(
        declined.outcomes()[0].reason.as_deref(),
        Some("the fridge cannot be picked up")
    );
    assert_eq!(
        play(&[&["open pen", "pick up pen #-0.5"]]).deeds(),
        "Grab pen"
    );
    assert_eq!(run("close pen").statuses(), [Status::Impossible]);
    assert_eq!(run("cannot fly").statuses(), [Status::Impossible]);
    assert_eq!(run("do nothing").statuses(), [Status::NotUnderstood]);
}

#[test]
fn programs_that_begin_alike_weigh_together() {
    let programs = [
        "pick up cup #-1",
        "pick up pen\nsit on chair #-1.2",
        "pick up pen\nopen fridge #-1.3",
    ];
    assert_eq!(play(&[&programs]).deeds(), "Grab pen; Sit chair");
}

#[test]
fn a_guess_is_carried_out_only_if_the_user_agrees() {
    let guessed = run("pick up pen #-9");
    assert_eq!(
        (guessed.outcome(), guessed.statuses()),
        ((Ending::Refused, ""), vec![Status::NotUnderstood])
    );
    assert!(guessed.events.contains(&Event::Guessed {
        program: "pick up pen".into()
    }));
    let agreed = Task {
        program: Some("pick up pen".into()),
        ..Task::new("A task")
    };
    let played = play_in(
        HOUSE,
        &agreed,
        Method::OutcomeTree,
        &Settings::default(),
        Vec::new(),
    );
    assert_eq!(played.deeds(), "Grab pen");
}

#[test]
fn a_failed_step_is_not_called_finished() {
    let settings = Settings {
        without: Lever::Mechanics,
        ..Settings::default()
    };
    let replies = vec![vec!["pick up pen".into()]];
    let played = play_in(
        HOUSE,
        &Task::new("A task"),
        Method::OutcomeTree,
        &settings,
        replies,
    );
    assert_eq!(
        (played.story.as_str(), played.statuses()),
        ("!Grab pen", vec![Status::Failed])
    );
}

#[test]
fn other_methods_may_have_the_solvers_steps() {
    let settings = Settings {
        solver_steps: true,
        samples: 1,
        ..Settings::default()
    };
    let replies = vec![vec![super::script("PutIn pen fridge")]];
    let played = play_in(
        HOUSE,
        &Task::new("A task"),
        Method::Tree,
        &settings,
        replies,
    );
    assert_eq!(
        (played.ending, played.deeds().as_str()),
        (Ending::Finished, "Grab pen; Open fridge; PutIn pen fridge")
    );
}
