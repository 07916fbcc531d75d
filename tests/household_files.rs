//! House and suite files that users write, and how their goals are scored.

mod support {
    pub mod gold;
}

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use tree_planner::{
    experiment::{suite::Suite, suites::household::HouseholdSuite},
    text,
    world::{
        Environment,
        virtualhome::{Graph, house, parse_script},
    },
};

/// Writes the files to a fresh folder and loads the first.
fn load<T>(files: &[(&str, &str)], loader: impl Fn(&str) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    loader(folder.path().join(files[0].0).to_str().unwrap())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, message: &str) {
    let error = format!(
        "{:#}",
        result
            .err()
            .unwrap_or_else(|| panic!("accepted in spite of: {message}"))
    );
    assert!(error.contains(message), "{error}");
}

/// Two cups on the shelf (3 and 4), a third on the table (5), a chair and a bed.
fn graph() -> Value {
    let cup =
        |id| json!({"id": id, "class_name": "cup", "properties": ["GRABBABLE", "UNHEARD_OF"]});
    let furniture =
        |id, class| json!({"id": id, "class_name": class, "properties": ["SURFACES", "SITTABLE"]});
    let edge =
        |from, relation, to| json!({"from_id": from, "relation_type": relation, "to_id": to});
    let on = [edge(3, "ON", 6), edge(4, "ON", 6), edge(5, "ON", 7)];
    json!({
        "nodes": [
            {"id": 1, "class_name": "kitchen", "category": "Rooms"}, {"id": 2, "class_name": "character"},
            cup(3), cup(4), cup(5), furniture(6, "shelf"), furniture(7, "table"), furniture(8, "chair"), furniture(9, "bed"),
        ],
        "edges": (2..=9).map(|id| edge(id, "INSIDE", 1)).chain(on).collect::<Vec<_>>(),
    })
}

fn suite(text: &str) -> Result<HouseholdSuite> {
    load(
        &[("suite", text), ("den.json", &graph().to_string())],
        |path| HouseholdSuite::load(path, None),
    )
}

fn by_class(task: &str) -> Result<HouseholdSuite> {
    suite(&format!(
        "houses = ['den']\n[[tasks]]\nname = 'Tidy up!'\n{task}"
    ))
}

fn entry(goals: Value) -> Value {
    json!({"id": "tidy@1", "task": "Tidy", "scene": "den", "setup": {}, "goals": goals, "remark": "ignored"})
}

fn by_id(entries: &[Value]) -> Result<HouseholdSuite> {
    suite(&json!({"format": "virtualhome-suite/1", "entries": entries}).to_string())
}

fn cup_on_table(cup: u32) -> Value {
    json!({"type": "relation", "from_id": cup, "relation": "ON", "to_id": 7, "also": ["INSIDE"]})
}

/// Runs a script by node id, and gives `sr`, `sr_lenient` and `gcr`.
fn score(suite: &HouseholdSuite, script: &str) -> (bool, bool, f64) {
    let mut household = suite.entries()[0].household().unwrap();
    for line in parse_script(&script.replace(';', "\n")).unwrap() {
        household.step_by_id(&line.action).unwrap();
    }
    let score = suite.entries()[0].score(&household);
    (score.sr, score.sr_lenient, score.gcr)
}

fn carry(cup: u32, verb: &str) -> String {
    format!(
        "[Walk] <cup> ({cup}); [Grab] <cup> ({cup}); [Walk] <table> (7); [{verb}] <cup> ({cup}) <table> (7);"
    )
}

#[test]
fn a_goal_by_id_is_strict_about_object_and_relation() {
    let suite = by_id(&[entry(json!([cup_on_table(3)]))]).unwrap();
    assert_eq!(score(&suite, &carry(3, "PutBack")), (true, true, 1.0));
    assert_eq!(score(&suite, &carry(3, "PutIn")), (false, true, 0.0));
    assert_eq!(score(&suite, &carry(4, "PutBack")), (false, true, 0.0));
    assert_eq!(
        score(&suite, &carry(5, "PutBack")),
        (false, false, 0.0),
        "that cup was there at the start"
    );
}

#[test]
fn each_goal_needs_a_fact_of_its_own() {
    let two_ids = by_id(&[entry(json!([cup_on_table(3), cup_on_table(4)]))]);
    for suite in [
        two_ids.unwrap(),
        by_class("goals = ['2 cup on table']").unwrap(),
        by_class("goals = ['every cup on table']").unwrap(),
    ] {
        assert_eq!(score(&suite, &carry(3, "PutBack")), (false, false, 0.5));
        assert_eq!(
            score(&suite, &(carry(3, "PutBack") + &carry(4, "PutIn"))),
            (false, true, 0.5)
        );
        assert_eq!(
            score(&suite, &(carry(3, "PutBack") + &carry(4, "PutBack"))),
            (true, true, 1.0)
        );
    }
    let one_cup = "[Walk] <cup> (3); [Grab] <cup> (3)";
    assert_eq!(
        score(&by_class("goals = ['2 cup in hand']").unwrap(), one_cup),
        (false, false, 0.5)
    );
}

#[test]
fn a_wide_goal_gives_way_to_a_narrow_one() {
    let suite = by_class("goals = ['cup on table or cup on bed', 'cup on table']").unwrap();
    let to_bed =
        "[Walk] <cup> (4); [Grab] <cup> (4); [Walk] <bed> (9); [PutBack] <cup> (4) <bed> (9)";
    assert_eq!(
        score(&suite, &(carry(3, "PutBack") + to_bed)),
        (true, true, 1.0)
    );
}

#[test]
fn the_character_is_on_a_seat_only_while_it_rests_there() {
    let suite = by_class("goals = ['character on chair']").unwrap();
    let sit = "[Walk] <chair> (8); [Sit] <chair> (8);";
    assert!(score(&suite, sit).0);
    assert!(!score(&suite, &format!("{sit} [StandUp]")).0);
    assert!(
        !score(
            &suite,
            &format!("{sit} [StandUp]; [Walk] <bed> (9); [Sit] <bed> (9)")
        )
        .0
    );
}

#[test]
fn a_task_moves_things_before_it_adds_any() {
    let task = "given = ['cup on bed', 'cup is dirty', 'flute on table']\ngoals = ['cup is clean']\n[classes]\nflute = 'grabbable'";
    let suite = by_class(task).unwrap();
    assert_eq!(
        (
            suite.entries()[0].id.as_str(),
            suite.catalog().name.as_str()
        ),
        ("tidy_up@den", "suite")
    );
    let focus = [
        "<cup> (1)",
        "<cup> (2)",
        "<cup> (3)",
        "<cup> (4)",
        "<flute> (1)",
    ]
    .map(|object| format!("[Walk] {object}"));
    let focus: Vec<_> = parse_script(&focus.join("\n"))
        .unwrap()
        .into_iter()
        .map(|line| line.action)
        .collect();
    let mut household = suite.entries()[0].household().unwrap();
    assert!(focus[..3].iter().all(|walk| household.step(walk).is_ok()));
    let seen = household.observe(&focus);
    for fact in [
        "The cup is dirty, on the bed",
        "Cup 3 is on the table",
        "Cup 4 is not in sight",
        "flute is on the table",
    ] {
        assert!(seen.contains(fact), "{seen}");
    }
}

#[test]
fn the_digest_follows_start_and_goals() {
    let digest = |task| by_class(task).unwrap().catalog().digest.clone();
    let plain = digest("goals = ['cup on bed']");
    assert_eq!(plain, digest("goals = ['Cup  on bed']"));
    assert_ne!(plain, digest("goals = ['cup on chair']"));
    assert_ne!(
        plain,
        digest("goals = ['cup on bed']\ngiven = ['table is dirty']")
    );
}

#[test]
fn bad_tasks_are_refused_with_the_cause() {
    for (task, message) in [
        ("goal = ['cup on bed']", "unknown field `goal`"),
        ("goals = []", "entry tidy_up@den: it has no goals"),
        (
            "goals = ['cups on bed']",
            r#"task "Tidy up!" in den: goal "cups on bed": the house has no cups (did you mean "cup"?)"#,
        ),
        ("goals = ['cup']", "a goal gives a place or one state"),
        ("goals = ['cup under bed']", "expected on, in"),
        (
            "goals = ['cup is shiny']",
            "unknown state \"shiny\"; use clean",
        ),
        ("goals = ['0 cup on bed']", "a count runs from 1"),
        (
            "goals = ['3 cup on table']",
            "it needs 3 objects to change, and the house has 2",
        ),
        (
            "goals = ['2 cup on table', 'cup on table']",
            "each needs a fact of its own",
        ),
        ("goals = ['3 cup in hand']", "3 hands"),
        ("goals = ['then cup on bed']", "no goal comes before"),
        (
            "goals = ['cup on bed']\nleave = ['cup']",
            "`leave` protects",
        ),
        (
            "goals = ['cup on bed']\nleave = ['cup on bed']",
            "no cup is at that place",
        ),
        ("goals = ['cup on bed']\nallow = ['cup']", "add only = true"),
        (
            "goals = ['cup on bed']\nendings = ['refused']",
            "refused has no goals",
        ),
        (
            "endings = ['cut_off']",
            "takes finished, incomplete and refused",
        ),
        ("answer = ['?']", "has no words"),
        (
            "goals = ['cup on bed']\n[[tasks.earlier]]\nname = 'Sit'\ngoals = ['character on bed']",
            "earlier \"Sit\": it needs a `plan`",
        ),
        ("goals = ['table on bed']", "no action can bring that about"),
        (
            "goals = ['cup on character']",
            "no action can bring that about",
        ),
        ("goals = ['cup is on']", "no action can bring that about"),
        (
            "goals = ['character in kitchen']",
            "already holds at the start",
        ),
        (
            "goals = ['cup on bed']\ngiven = ['lamp is on']",
            "say where to add one",
        ),
        (
            "goals = ['cup on bed']\ngiven = ['flute on bed']",
            "declare it under [classes]",
        ),
        (
            "goals = ['cup on bed']\nplan = '[Grap] <cup> (1)'",
            "its plan: line 1: unknown verb",
        ),
        (
            "goals = ['cup on bed']\nhouses = ['castle']",
            "there is no house \"castle\"",
        ),
    ] {
        assert_refused(by_class(task), message);
    }
    let good = entry(json!([cup_on_table(3)]));
    assert_refused(
        by_id(&[good.clone(), good]),
        "two entries have the id tidy@1",
    );
    assert_refused(
        by_id(&[entry(json!([cup_on_table(99)]))]),
        "entry tidy@1: a goal names node 99",
    );
    assert_refused(by_id(&[]), "no tasks");
    assert_refused(
        suite(r#"{"format": "other/2", "entries": []}"#),
        "it has the format other/2",
    );
    assert_refused(suite(r#"{"entries": ["#), "EOF while parsing");
    assert_refused(
        HouseholdSuite::load("houshold", None),
        "give a file or one of household",
    );
}

#[test]
fn bad_houses_are_refused_with_the_cause() {
    for (rest, message) in [
        (
            "[rooms]\nhall = []",
            "start: there is no room \"den\"; [rooms] has hall",
        ),
        ("[room]\nden = []", "unknown field `room`"),
        (
            "[rooms]\nden = ['tabel']",
            r#"room den, "tabel": unknown class "tabel" (did you mean "table"?)"#,
        ),
        (
            "[rooms]\nden = ['cup on table', 'table']",
            "no table comes before it",
        ),
        ("[rooms]\nden = ['coffee table']", "underscores"),
        ("[rooms]\nden = ['lamp is on and off']", "both on and off"),
        ("[rooms]\nden = ['character']", "one character"),
        (
            "[rooms]\nden = []\n[classes]\nharp = 'playable'",
            "unknown property \"playable\"; use body_part",
        ),
        (
            "doors = [['den', 'hall']]\n[rooms]\nden = []\nhall = []\nattic = []",
            "the attic has no door",
        ),
    ] {
        assert_refused(
            load(&[("den.toml", &format!("start = 'den'\n{rest}"))], house),
            message,
        );
    }
    for (pointer, value, message) in [
        (
            "/nodes/2/class_name",
            json!("character"),
            "exactly one node of class \"character\", and has 2",
        ),
        ("/edges/0/to_id", json!(6), "the character is in no room"),
        ("/edges/1/to_id", json!(99), "there is no node 99"),
        (
            "/edges/1/relation_type",
            json!("UNDER"),
            "unknown variant `UNDER`",
        ),
    ] {
        let mut graph = graph();
        *graph.pointer_mut(pointer).unwrap() = value;
        assert_refused(load(&[("den.json", &graph.to_string())], house), message);
    }
    assert_refused(house("castle"), "give a file or one of cottage");
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let read = |text: &str| -> Graph { load(&[("house", text)], house).unwrap() };
    for text in [
        include_str!("../suites/houses/flat.toml"),
        &format!("{:#}", graph()),
    ] {
        assert_eq!(read(&windows(text)), read(text));
    }
}

#[test]
fn the_manual_s_house_and_suite_work() {
    let blocks = include_str!("../docs/households.md")
        .split("```toml")
        .skip(1);
    let blocks: Vec<_> = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    let suite = load(
        &[("chores.toml", blocks[1]), ("cabin.toml", blocks[0])],
        |path| HouseholdSuite::load(path, None),
    )
    .unwrap();
    assert_eq!(suite.entries().len(), 2);
    suite.entries().iter().for_each(support::gold::run_gold);
}

#[test]
fn unreadable_text_names_the_file_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.txt");
    assert_refused(text::read(&path), "cannot read");
    fs::write(&path, b"tea\ncaf\xe9").unwrap();
    assert_refused(text::read(&path), "notes.txt is not UTF-8 text (line 2)");
    fs::write(&path, "[1,").unwrap();
    assert_refused(
        text::read_json::<Value>(&path),
        "notes.txt is not the expected JSON: EOF",
    );
}

#[test]
fn every_covers_the_objects_that_fit_at_the_start() {
    let suite = by_class("goals = ['every cup on table']").unwrap();
    let both = carry(3, "PutBack") + &carry(4, "PutBack");
    assert_eq!(score(&suite, &carry(3, "PutBack")), (false, false, 0.5));
    assert_eq!(score(&suite, &both), (true, true, 1.0));
    let third_taken = format!("{both} [Walk] <cup> (5); [Grab] <cup> (5)");
    assert_eq!(score(&suite, &third_taken), (false, false, 2.0 / 3.0));
}
