//! The everyday rules of a house, beside VirtualHome's.

use std::fs;

use tree_planner::experiment::suites::household::HouseholdSuite;
use tree_planner::world::virtualhome::{Graph, Household, verbs};
use tree_planner::world::{Action, Environment};

const HOUSE: &str = r#"
start = "kitchen"
doors = [["kitchen", "bedroom"]]
closed_doors = [["cellar", "kitchen"]]
[rooms]
bedroom = ["bed", "couch", "pillow on couch", "hat on bed", "ball"]
cellar = ["wine"]
kitchen = [
    "table", "chair", "cup on table", "glass on table", "milk on table", "tray on table", "apple on tray",
    "box on table", "pen in box", "sink", "water in sink", "fridge is open", "lamp",
]
"#;

/// Whether a plan such as `Walk cup; Grab cup` meets the goals, or why one of its steps fails.
fn meets(rules: &str, goals: &[&str], plan: &str) -> Result<bool, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("den.toml"), format!("{rules}\n{HOUSE}")).unwrap();
    let path = folder.path().join("suite.toml");
    let suite = format!("houses = ['den']\n[[tasks]]\nname = 'Try'\ngoals = {goals:?}");
    fs::write(&path, suite).unwrap();
    let suite = HouseholdSuite::load(path.to_str().unwrap(), None).unwrap();
    let entry = &suite.entries()[0];
    let mut world = entry.household().unwrap();
    for step in plan.split(';') {
        let mut words = step.split_whitespace();
        let verb = words.next().unwrap();
        let objects: String = words.map(|class| format!(" <{class}> (1)")).collect();
        let action = Action::parse(&format!("[{verb}]{objects}"), &verbs()).unwrap();
        world.step(&action).map_err(|failure| failure.0)?;
    }
    Ok(entry.score(&world).sr)
}

const EVERYDAY: &str = "";
const VIRTUALHOME: &str = "rules = 'virtualhome'";

#[test]
fn a_thing_is_in_the_room_that_it_was_brought_to_under_either_rules() {
    for (rest, is_in_bedroom) in [
        ("Walk bedroom", true),
        ("Walk bed; PutBack cup bed; Walk sink", true),
        ("Walk bedroom; Drop cup; Walk sink", true),
        ("Walk bedroom; Walk sink; PutBack cup sink", false),
        ("Walk bedroom; Walk sink; Drop cup", false),
        ("Walk bedroom; Walk sink", false),
    ] {
        for rules in [EVERYDAY, VIRTUALHOME] {
            let plan = format!("Walk cup; Grab cup; {rest}");
            let met = meets(rules, &["cup in bedroom"], &plan);
            assert_eq!(met, Ok(is_in_bedroom), "{rules} {rest}");
        }
    }
}

#[test]
fn what_a_person_expects_works_only_under_everyday_rules() {
    let fill = "Walk water; Grab water; Walk cup; Pour water cup; Grab cup";
    let pour = "Walk milk; Grab milk; Walk cup; Pour milk cup";
    for (goals, plan) in [
        (
            &["character on chair"][..],
            "Walk chair; Sit chair; StandUp; Sit chair",
        ),
        (&["character is lying"], "Walk couch; Sit couch; Lie couch"),
        (
            &["water in cup", "water in bedroom"],
            &format!("{fill}; Walk bed"),
        ),
        (
            &["water in glass"],
            &format!("{fill}; Walk glass; Pour cup glass"),
        ),
        (
            &["milk in cup", "milk in fridge"],
            &format!("{pour}; Walk fridge; PutIn milk fridge"),
        ),
        (
            &["milk in cup"],
            &format!("{pour}; Drop milk; Grab cup; Walk bed"),
        ),
        (
            &["milk in glass"],
            &format!("{pour}; Grab cup; Walk glass; Pour cup glass"),
        ),
        (
            &["apple in bedroom"],
            "Walk tray; Grab tray; Walk bed; PutBack tray bed",
        ),
        (
            &["apple in fridge"],
            "Walk tray; Grab tray; Walk fridge; PutIn tray fridge",
        ),
        (
            &["pen in bedroom"],
            "Walk box; Grab box; Walk bed; Drop box; Walk sink",
        ),
        (
            &["character in bedroom"],
            "Walk cup; Grab cup; Walk bed; PutBack cup bed; Walk sink; Walk cup",
        ),
        (
            &["hat in kitchen"],
            "Walk hat; Grab hat; PutOn hat; Walk sink; Find hat; PutOff hat",
        ),
    ] {
        assert_eq!(meets(EVERYDAY, goals, plan), Ok(true), "{plan}");
        assert_ne!(meets(VIRTUALHOME, goals, plan), Ok(true), "{plan}");
    }
}

#[test]
fn what_cannot_be_works_only_under_virtualhome_s_rules() {
    let shut_away =
        "Walk apple; Walk tray; Grab tray; Walk fridge; PutIn tray fridge; Close fridge";
    let tray = "Walk apple; Walk tray; Grab tray";
    for (goal, plan, expected) in [
        (
            "cup in sink",
            "Walk cup; Grab cup; Walk sink; Pour cup sink",
            Ok(false),
        ),
        (
            "cup in hand",
            "Walk cup; Grab cup; Grab cup",
            Err("The cup is already held."),
        ),
        (
            "tray on apple",
            &format!("{tray}; Find apple; PutBack tray apple"),
            Err("The tray cannot go on or in itself."),
        ),
        (
            "apple in hand",
            &format!("{shut_away}; Walk apple; Grab apple"),
            Err("The apple is inside something closed."),
        ),
        (
            "tray in fridge",
            &format!("{shut_away}; Wash tray"),
            Err("The tray is inside something closed."),
        ),
        (
            "ball in kitchen",
            "Walk ball; Grab ball; Walk sink; PutObjBack ball",
            Err("The ball was picked up in another room."),
        ),
    ] {
        let expected = expected.map_err(String::from);
        assert_eq!(meets(EVERYDAY, &[goal], plan), expected, "{plan}");
        assert_eq!(meets(VIRTUALHOME, &[goal], plan), Ok(true), "{plan}");
    }
}

#[test]
fn a_walk_to_a_closed_door_ends_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("den.toml");
    for (rules, room) in [(EVERYDAY, "kitchen"), (VIRTUALHOME, "cellar")] {
        let house = "start = 'kitchen'\nclosed_doors = [['cellar', 'kitchen']]\n[rooms]\ncellar = []\nkitchen = []";
        fs::write(&path, format!("{rules}\n{house}")).unwrap();
        let mut world = Household::new(&Graph::load(&path).unwrap()).unwrap();
        let walk = Action::parse("[Walk] <door> (1)", &verbs()).unwrap();
        world.step(&walk).unwrap();
        let seen = format!(
            "You are standing in the {room}, holding nothing. The door is closed, within reach."
        );
        assert_eq!(world.observe(&[walk]), seen);
    }
}

#[test]
fn an_unplugged_lamp_is_on_only_under_virtualhome_s_rules() {
    let plan = "Walk lamp; SwitchOn lamp; PlugOut lamp";
    assert_eq!(meets(EVERYDAY, &["lamp is on"], plan), Ok(false));
    assert_eq!(meets(VIRTUALHOME, &["lamp is on"], plan), Ok(true));
    let again = format!("{plan}; PlugIn lamp; SwitchOn lamp");
    assert_eq!(meets(EVERYDAY, &["lamp is on"], &again), Ok(true));
}

#[test]
fn undoing_the_unplugging_of_a_lit_lamp_lights_it_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("den.toml");
    fs::write(&path, "start = 'den'\n[rooms]\nden = ['lamp is on']").unwrap();
    let mut world = Household::new(&Graph::load(&path).unwrap()).unwrap();
    let action = |verb| Action::parse(&format!("[{verb}] <lamp> (1)"), &verbs()).unwrap();
    world.step(&action("Walk")).unwrap();
    let unplugging = world.step(&action("PlugOut")).unwrap();
    let inverse = world.inverse(unplugging).unwrap();
    assert_eq!(inverse, ["PlugIn", "SwitchOn"].map(action));
}
