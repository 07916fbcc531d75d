//! The parser, and a household as a planner meets it.

use std::fs;

use tree_planner::world::{
    Action, Environment, Line, StepId,
    virtualhome::{Graph, Household, parse_script, verbs},
    without_node_ids,
};

const HOUSE: &str = r#"
start = "kitchen"
doors = [["kitchen", "bedroom"]]
closed_doors = [["cellar", "kitchen"]]
[rooms]
bedroom = ["bed", "desk", "cup on desk", "lamp on desk", "television", "chair", "hat on bed", "ball"]
cellar = ["wine"]
kitchen = ["table", "cup on table is dirty", "fridge", "milk in fridge", "cup in fridge", "cupboard", "sink in cupboard"]
"#;

fn household() -> Household {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, HOUSE).unwrap();
    Household::new(&Graph::load(file.path()).unwrap()).unwrap()
}

/// Reads a plan in shorthand: `Walk cup; PutBack cup:2 table`.
fn plan(shorthand: &str) -> Vec<Action> {
    let action = |step: &str| {
        let mut words = step.split_whitespace();
        let verb = words.next().unwrap();
        let objects = words.map(|word| word.split_once(':').unwrap_or((word, "1")));
        let objects: Vec<_> = objects
            .map(|(class, number)| format!("<{class}> ({number})"))
            .collect();
        Action::parse(&format!("[{verb}] {}", objects.join(" ")), &verbs()).unwrap()
    };
    shorthand.split_terminator(';').map(action).collect()
}

fn run(household: &mut Household, actions: &[Action]) -> Vec<StepId> {
    actions
        .iter()
        .map(|action| {
            household
                .step(action)
                .unwrap_or_else(|why| panic!("{action}: {why:?}"))
        })
        .collect()
}

fn after(shorthand: &str) -> Household {
    let mut household = household();
    run(&mut household, &plan(shorthand));
    household
}

#[test]
fn every_spelling_of_a_step_is_read_as_one() {
    for spelling in [
        "[PutBack] <coffee_cup> (1) <table> (2)",
        "[PUTBACK] <Coffee Cup> (1) <TABLE> (2)",
        "[put back]<coffee_cup>(1)<table>( 2 )",
        "<char0> [putback] <coffee_cup> (1) <table> (2)",
        "[PutBack] <coffee_cup> (1.23) <table> (2.1000) [3]",
        "  12. [PutBack] <coffee_cup> (1), <table> (2); # gently\r",
        "Step 3: [PutBack] <coffee_cup> (1) <table> (2)",
        "- [PutBack] <coffee_cup> (1) <table> (2)",
        "• [PutBack] <coffee_cup> (1) <table> (2)",
    ] {
        assert_eq!(
            Action::parse(spelling, &verbs()).unwrap().to_string(),
            "[PutBack] <coffee_cup> (1) <table> (2)"
        );
    }
    assert_eq!(
        serde_json::to_string(&plan("standup")).unwrap(),
        r#"["[StandUp]"]"#
    );
    assert_eq!(
        Line::parse("[Pour] <milk> (1.23) <cup> (2)", &verbs())
            .unwrap()
            .node_ids,
        [Some(23), None]
    );
    assert_eq!(
        without_node_ids("[Pour] <no.5> (1.23) <cup> (2)"),
        "[Pour] <no.5> (1) <cup> (2)"
    );
}

#[test]
fn a_line_that_is_no_step_is_refused_with_the_fix() {
    for (line, message) in [
        ("", "starts with a verb in brackets"),
        ("Walk to the table", "starts with a verb in brackets"),
        ("never [Walk] <table> (1)", "starts with a verb in brackets"),
        ("[Walk <table> (1)", "starts with a verb in brackets"),
        (
            "[Grap] <cup> (1)",
            "unknown verb [Grap]; did you mean [Grab]?",
        ),
        ("[Juggle] <cup> (1)", "the verbs are Walk, Run"),
        (
            "[Walk] <table>",
            "Walk takes 1 object, not 0; write [Walk] <name> (1)",
        ),
        ("[Walk] <> (1)", "Walk takes 1 object, not 0"),
        ("[Pour] <milk> (1)", "Pour takes 2 objects, not 1"),
        ("[Sleep] <bed> (1)", "Sleep takes 0 objects, not 1"),
        ("[Sit] <couch> (1); [StandUp]", "\"; [StandUp]\" is no part"),
        ("[Walk] <radio> (1), [SwitchOn] <radio>", "one step a line"),
        ("[Walk] not <radio> (1)", "\"not\" is no part"),
        ("[Sleep] <bed>", "\"<bed>\" is no part"),
        ("<char1> [Walk] <radio> (1)", "only one character"),
        ("2. <char10> [Sleep]", "only one character"),
        ("<char0> [Walk] <bed> (1) | <char1> [Sleep]", "no part"),
        ("[Walk] <table> (one)", "whole number"),
        ("[Walk] <table> (99999999999)", "whole number"),
    ] {
        let error = Action::parse(line, &verbs()).unwrap_err().to_string();
        assert!(error.contains(message), "{line}: {error}");
    }
}

#[test]
fn a_script_may_have_a_heading_and_comments_but_no_bad_line() {
    let program = "Nap\r\nLie down for a while.\r\n\r\n\r\n[WALK] <bed> (1.7)\r\n# now\r\n[LIE] <bed> (1.7)\r\n";
    assert_eq!(parse_script(program).unwrap().len(), 2);
    assert_eq!(parse_script(&program.replace('\n', "")).unwrap().len(), 2);
    for (script, message) in [
        ("[Walk] <bed> (1)\n\nLie down", "line 3: a step starts"),
        ("Walk <bed> (1)\n\n[Sleep]", "line 1: a step starts"),
        ("\n# nothing\n", "no steps"),
    ] {
        let error = format!("{:#}", parse_script(script).unwrap_err());
        assert!(error.contains(message), "{script}: {error}");
    }
}

#[test]
fn the_schema_lists_hidden_classes_but_not_the_character() {
    let schema = household().schema().clone();
    assert_eq!(schema.verbs.len(), 42);
    assert_eq!(schema.rooms, ["bedroom", "cellar", "kitchen"]);
    assert_eq!(
        schema.objects.join(" "),
        "ball bed chair cup cupboard desk door fridge hat lamp milk sink table television wine"
    );
}

#[test]
fn a_name_takes_an_object_in_sight_then_one_in_the_open() {
    let room_after = |shorthand| after(shorthand).observe(&[]);
    assert!(
        room_after("Walk cup").contains("kitchen"),
        "the cup in sight wins over the lower id"
    );
    assert!(room_after("Walk cup; Walk cup:2").contains("bedroom"));
    assert!(
        room_after("Walk cup; Walk bedroom; Walk cup").contains("kitchen"),
        "a binding lasts"
    );
    assert!(
        room_after("Walk cup; Walk cup:2; Walk fridge; Open fridge; Walk cup:3")
            .contains("kitchen")
    );
}

#[test]
fn a_fixture_is_found_even_inside_something_closed() {
    assert!(
        household()
            .observe(&plan("Walk sink"))
            .ends_with("The sink is not in sight.")
    );
    assert!(
        after("Walk sink")
            .observe(&plan("Wash sink"))
            .ends_with("The sink is in the cupboard, within reach.")
    );
}

#[test]
fn a_failed_step_or_a_look_binds_nothing() {
    let mut household = household();
    household.step(&plan("Grab cup")[0]).unwrap_err();
    household.observe(&plan("Walk cup"));
    run(&mut household, &plan("Walk bedroom; Walk cup"));
    assert!(household.observe(&[]).contains("bedroom"));
}

#[test]
fn failures_are_short_english() {
    for (before, step, message) in [
        ("", "Walk milk", "The milk cannot be found."),
        ("", "Walk unicorn", "The unicorn cannot be found."),
        (
            "Walk cup; Walk cup:2",
            "Walk cup:3",
            "Cup 3 cannot be found.",
        ),
        ("Walk table", "Grab cup", "You must Find the cup first."),
        ("Walk table", "Grab table", "The table is not grabbable."),
        (
            "Walk cup:2; Walk bed",
            "Grab cup:2",
            "You are not close to cup 2.",
        ),
        (
            "Walk cup; Grab cup; Walk fridge",
            "PutIn cup fridge",
            "The fridge is not open.",
        ),
        (
            "Walk fridge; Open fridge; Find milk; Close fridge",
            "Grab milk",
            "The milk is inside something closed.",
        ),
        (
            "Walk cup; Grab cup; Walk bed",
            "PutObjBack cup",
            "You are not close to the table.",
        ),
        (
            "Walk bed; Lie bed",
            "Walk kitchen",
            "You must stand up first.",
        ),
        ("", "Find wine", "A closed door is in the way."),
    ] {
        assert_eq!(after(before).step(&plan(step)[0]).unwrap_err().0, message);
    }
    let malformed = Action {
        verb: "Walk".into(),
        args: Vec::new(),
    };
    assert_eq!(
        household().step(&malformed).unwrap_err().0,
        "There is no such action."
    );
}

#[test]
fn observations_tell_only_what_is_in_sight() {
    let focus = plan("Walk kitchen; Open fridge; Pour milk cup; Grab cup; Walk lamp");
    assert_eq!(
        household().observe(&[]),
        "You are standing in the kitchen, holding nothing."
    );
    assert_eq!(
        after("Walk table").observe(&focus),
        "You are standing in the kitchen, holding nothing. The fridge is closed, out of reach. \
         The milk is not in sight. The cup is dirty, on the table, within reach. The lamp is not in sight."
    );
    assert!(
        after("Walk fridge; Open fridge")
            .observe(&focus)
            .contains("The milk is in the fridge, within reach.")
    );
    assert_eq!(
        after("Walk cup; Grab cup; Walk bed; PutBack cup bed; Find hat; Grab hat; Sit bed")
            .observe(&plan("Grab cup")),
        "You are sitting on the bed in the bedroom, holding the hat. The cup is dirty, on the bed, within reach."
    );
}

#[test]
fn progress_counts_first_sights_and_first_changes() {
    let mut household = household();
    let steps = "Walk bedroom; Walk kitchen; Walk bedroom; Walk lamp; SwitchOn lamp; SwitchOff lamp; SwitchOn lamp";
    let grew = plan(steps).into_iter().map(|action| {
        let before = household.progress();
        household.step(&action).unwrap();
        household.progress() > before
    });
    assert_eq!(
        grew.collect::<Vec<_>>(),
        [true, false, false, false, true, false, false]
    );
}

/// Runs the three plans, undoes the one step in the middle, and gives the actions that took.
fn undo(before: &str, step: &str, since: &str) -> Option<Vec<Action>> {
    let mut household = after(before);
    let step = run(&mut household, &plan(step))[0];
    run(&mut household, &plan(since));
    household
        .inverse(step)
        .inspect(|inverse| drop(run(&mut household, inverse)))
}

#[test]
fn each_verb_is_undone_by_real_actions() {
    let (cup, milk) = ("Walk cup; Grab cup", "Walk fridge; Open fridge; Find milk");
    for (before, step, since, inverse) in [
        ("", "Walk bed", "", "Walk kitchen:101"),
        ("Walk table", "Run bed", "Sit bed", "StandUp; Walk table"),
        ("Walk table", "Find bed", "", "Walk table"),
        ("Walk table", "Find cup", "", ""),
        (cup, "Walk bed", "", "Walk table:101"),
        (
            "Walk cup",
            "Grab cup",
            "",
            "Find table:101; PutBack cup table:101",
        ),
        (
            "Walk table; Find cup",
            "Grab cup",
            "Walk bed",
            "Walk table; PutBack cup table",
        ),
        (
            "Walk ball",
            "Grab ball",
            "Walk table",
            "Walk bedroom:101; Drop ball",
        ),
        (
            milk,
            "Grab milk",
            "Close fridge",
            "Open fridge; PutIn milk fridge; Close fridge",
        ),
        (
            "Walk cup; Grab cup; Walk bed",
            "PutBack cup bed",
            "Walk fridge",
            "Walk bed; Grab cup",
        ),
        (
            "Walk cup; Grab cup; Walk fridge; Open fridge",
            "PutIn cup fridge",
            "",
            "Grab cup",
        ),
        (cup, "PutObjBack cup", "", "Grab cup"),
        (cup, "Drop cup", "", "Grab cup"),
        (cup, "Release cup", "Grab cup", ""),
        (
            "Walk hat; Grab hat",
            "PutOn hat",
            "",
            "PutOff hat; Grab hat",
        ),
        (
            "Walk hat; Grab hat; PutOn hat",
            "PutOff hat",
            "",
            "Grab hat; PutOn hat",
        ),
        (
            "Walk fridge",
            "Open fridge",
            "Walk bed",
            "Walk fridge; Close fridge",
        ),
        (milk, "Close fridge", "", "Open fridge"),
        (
            &format!("{cup}; {milk}; Grab milk"),
            "Close fridge",
            "",
            "Drop milk; Open fridge; Grab milk",
        ),
        ("Walk lamp", "SwitchOn lamp", "", "SwitchOff lamp"),
        (
            "Walk lamp; SwitchOn lamp",
            "SwitchOff lamp",
            "",
            "SwitchOn lamp",
        ),
        ("Walk lamp", "PlugOut lamp", "", "PlugIn lamp"),
        ("Walk lamp; PlugOut lamp", "PlugIn lamp", "", "PlugOut lamp"),
        ("Walk bed", "Sit bed", "", "StandUp"),
        ("Walk bed; Sit bed", "Lie bed", "", "StandUp; Sit bed"),
        ("Walk bed; Lie bed", "StandUp", "", "Lie bed"),
        ("Walk chair; Sit chair", "StandUp", "", "Sit chair"),
        (
            "Walk television; Walk bed; TurnTo television",
            "TurnTo bed",
            "",
            "TurnTo television",
        ),
        ("Walk table", "Touch table", "", ""),
        ("Walk table", "Scrub table", "", ""),
    ] {
        assert_eq!(
            undo(before, step, since),
            Some(plan(inverse)),
            "{before} / {step} / {since}"
        );
    }
}

#[test]
fn some_steps_cannot_be_undone() {
    assert_eq!(undo("Walk cup", "Wash cup", ""), None);
    assert_eq!(
        undo(
            "Walk fridge; Open fridge; Find milk; Grab milk; Walk cup",
            "Pour milk cup",
            ""
        ),
        None
    );
    assert_eq!(household().inverse(StepId(0)), None);
}

#[test]
fn a_handle_leaves_its_object_free_for_the_plan() {
    let mut household = household();
    let grab = run(&mut household, &plan("Walk cup; Grab cup"))[1];
    let inverse = household.inverse(grab).unwrap();
    run(&mut household, &inverse);
    run(&mut household, &plan("Walk table"));
}

#[test]
fn each_candidate_action_is_observed_as_it_would_be_bound() {
    let said = household().observe(&plan("Walk table:2; Walk table"));
    assert!(
        said.contains("Table 2 is")
            && said.contains("The table is")
            && !said.contains("not in sight"),
        "{said}"
    );
}

#[test]
fn nothing_that_is_commented_out_is_read() {
    for script in [
        "[Walk] <radio> (1)\n2. # [SwitchOn] <lamp> (1)",
        "[Walk] <radio> (1)\n- #[Sleep]",
        "[Walk] <radio> (1) # not <lamp> (1)",
        "[Walk] <radio> (1) [3].",
    ] {
        let lines = parse_script(script).unwrap();
        let steps: Vec<_> = lines.iter().map(Line::to_string).collect();
        assert_eq!(steps, ["[Walk] <radio> (1)"], "{script}");
    }
    for mark in ["//", ";", "~~", "--", "%", "/*", "<!--"] {
        for script in [
            format!("{mark} [SwitchOn] <lamp> (1)"),
            format!("2. {mark}[SwitchOn] <lamp> (1)"),
            format!("[PutBack] <apple> (1) {mark} <bed> (1)"),
        ] {
            assert!(parse_script(&script).is_err(), "{script}");
        }
    }
    assert!(parse_script("[PutBack] <apple> (1) # <bed> (1)").is_err());
    let named = parse_script("[Walk] <room_#2> (1) # far").unwrap();
    assert_eq!(named[0].action.args[0].class, "room_#2");
}
