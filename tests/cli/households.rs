//! Household suites: what their goals earn, and how their files, houses and names are read.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use super::{command, episodes, json, play_plan, refused, write_json};

const RADIO: &str = r#"
[[tasks]]
name = "Radio"
goals = ["radio is on"]
plan = "[Walk] <radio> (1)\n[SwitchOn] <radio> (1)"
"#;

/// Each episode's `id` and `sr`, of the reference plans in a suite with this text.
fn gold(place: &Path, file: &str, suite: &str) -> Vec<(String, bool)> {
    fs::write(place.join(file), suite).unwrap();
    json(
        place,
        &format!("eval --suite {file} --method gold --out run"),
    );
    let played = episodes(&place.join("run/gold"));
    fs::remove_dir_all(place.join("run")).unwrap();
    let result = |episode: Value| {
        (
            episode["id"].as_str().unwrap().into(),
            episode["sr"] == true,
        )
    };
    played.into_iter().map(result).collect()
}

/// A lamp that is off and plugged in (3), and a chair (4).
fn suite_by_id(entries: Value) -> Value {
    let nodes = json!([
        { "id": 1, "class_name": "den", "category": "Rooms" },
        { "id": 2, "class_name": "character" },
        { "id": 3, "class_name": "lamp", "properties": ["HAS_SWITCH", "HAS_PLUG"], "states": ["OFF", "PLUGGED_IN"] },
        { "id": 4, "class_name": "chair", "properties": ["SITTABLE"] },
    ]);
    let edges = [2, 3, 4].map(|id| json!({ "from_id": id, "relation_type": "INSIDE", "to_id": 1 }));
    json!({ "entries": entries, "graphs": { "den": { "nodes": nodes, "edges": edges, "rules": "virtualhome" } } })
}

fn lamp_entry(id: &str, states: &[&str]) -> Value {
    let goals: Vec<_> = states
        .iter()
        .map(|state| json!({ "type": "state", "id": 3, "state": state }))
        .collect();
    json!({ "id": id, "task": "Light", "scene": "den", "goals": goals })
}

#[test]
fn a_goal_that_already_holds_earns_nothing_but_must_be_kept() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let entries = json!([
        lamp_entry("light", &["ON", "PLUGGED_IN"]),
        lamp_entry("idle", &["OFF"])
    ]);
    write_json(&place.join("suite.json"), &suite_by_id(entries));
    for (rest, gcr, met) in [
        ("", 0.0, [false, true]),
        ("[SwitchOn] <lamp> (1)", 1.0, [true, true]),
        (
            "[SwitchOn] <lamp> (1); [PlugOut] <lamp> (1)",
            0.5,
            [true, false],
        ),
    ] {
        let episode = play_plan(
            place,
            "suite.json",
            "light",
            &format!("[Walk] <lamp> (1); {rest}"),
        );
        assert_eq!(episode["gcr"], gcr);
        assert_eq!(episode["sr"], gcr == 1.0);
        let goals = json!([
            { "text": "lamp (3) is on", "met": met[0] },
            { "text": "lamp (3) is plugged_in", "met": met[1] },
        ]);
        assert_eq!(episode["goals"], goals);
    }
    let eval = "eval --suite suite.json --method action-table --show-goals --out run";
    assert_eq!(json(place, eval)["rows"][0]["episodes"], 1);

    // A folder from before this rule lacks the setting.
    let path = place.join("run/action-table/run.json");
    let mut old: Value = tree_planner::text::read_json(&path).unwrap();
    old["settings"]
        .as_object_mut()
        .unwrap()
        .remove("goals_that_hold_at_the_start");
    write_json(&path, &old);
    refused(place, eval, 1, "goals_that_hold_at_the_start was unset");

    write_json(
        &place.join("suite.json"),
        &suite_by_id(json!([lamp_entry("idle", &["OFF"])])),
    );
    refused(place, eval, 1, "all its goals hold at the start");
}

#[test]
fn only_a_literal_goal_is_met_by_a_seat_that_was_left() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    for literal in [true, false] {
        let mut entry = lamp_entry("sit", &[]);
        entry["goals"] =
            json!([{ "type": "relation", "from_id": 2, "relation": "ON", "to_id": 4 }]);
        entry["literal_goals"] = literal.into();
        write_json(&place.join("suite.json"), &suite_by_id(json!([entry])));
        let episode = play_plan(
            place,
            "suite.json",
            "sit",
            "[Walk] <chair> (1); [Sit] <chair> (1); [StandUp]",
        );
        assert_eq!(episode["sr"], literal);
    }
}

#[test]
fn a_thing_may_be_brought_to_a_room_in_any_way_and_nothing_else_with_it() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let suite = "houses = ['cottage']\nonly = true
[[tasks]]\nname = 'Books'\ngoals = ['2 book in kitchen']
[[tasks]]\nname = 'Book'\ngoals = ['book in kitchen']
[[tasks]]\nname = 'Tray'\ngiven = ['tray on desk', 'cup on tray']\ngoals = ['tray in hand']\nleave = ['cup']";
    fs::write(place.join("suite.toml"), suite).unwrap();
    let play = |id, plan: &str| play_plan(place, "suite.toml", &format!("{id}@cottage"), plan);
    let one = "[Walk] <book> (1); [Grab] <book> (1); [Walk] <table> (1); [PutBack] <book> (1) <table> (1);";
    let two = format!("{one} [Walk] <book> (2); [Grab] <book> (2); [Walk] <kitchen> (1)");
    assert_eq!(play("book", one)["sr"], true);
    assert_eq!(play("books", &two)["sr"], true);
    assert!(
        play("book", &two)["mistake"]
            .as_str()
            .unwrap()
            .contains("no goal asks for")
    );
    let goals = json!([
        { "text": "2 book in kitchen (1 of 2)", "met": true },
        { "text": "2 book in kitchen (2 of 2)", "met": false },
    ]);
    assert_eq!(play("books", one)["goals"], goals);
    let tray = play("tray", "[Walk] <tray> (1); [Grab] <tray> (1)");
    assert_eq!(tray["mistake"], "it did not leave the cup alone");
    let solved = json(
        place,
        "eval --suite suite.toml --only book* --method action-table --show-goals --out run",
    );
    assert_eq!(solved["rows"][0]["sr"], 1.0);
}

#[test]
fn a_slip_in_a_json_suite_is_refused() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let twin = json!({ "id": 3, "class_name": "radio" });
    for (parent, key, value, message) in [
        (
            "",
            "show_description",
            json!(true),
            "write `show_descriptions`",
        ),
        ("/entries/0", "Setup", json!({}), "write `setup`"),
        ("", "max_steps", json!(1), "belongs in `limits`"),
        ("", "rules", json!("everyday"), "belongs in a graph"),
        ("/entries/0", "limits", json!({}), "belongs at the top"),
        (
            "/entries/0",
            "states_added",
            json!([]),
            "belongs in an entry's `setup`",
        ),
        (
            "/entries/0/goals/0",
            "literal_goals",
            json!(true),
            "belongs in an entry",
        ),
        (
            "/entries/0",
            "setup",
            json!({ "state_added": [] }),
            "unknown field `state_added`",
        ),
        (
            "/entries/0",
            "setup",
            json!({ "nodes_added": [twin] }),
            "two nodes have the id 3",
        ),
        (
            "/graphs/den/nodes/3",
            "id",
            json!(3),
            "two nodes have the id 3",
        ),
        (
            "/graphs/den/nodes/3",
            "state",
            json!(["DIRTY"]),
            "write `states`",
        ),
    ] {
        let mut suite = suite_by_id(json!([lamp_entry("light", &["ON"])]));
        suite.pointer_mut(parent).unwrap()[key] = value;
        write_json(&place.join("suite.json"), &suite);
        refused(
            place,
            "eval --suite suite.json --method gold --out run",
            1,
            message,
        );
        if parent.starts_with("/graphs") {
            write_json(&place.join("den.json"), &suite["graphs"]["den"]);
            fs::write(place.join("script.txt"), "[Walk] <lamp> (1)").unwrap();
            refused(place, "replay script.txt --scene den.json", 1, message);
        }
    }
}

#[test]
fn a_user_s_house_comes_before_a_built_in_one_of_its_name() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    fs::write(
        place.join("flat.toml"),
        "start = 'den'\n[rooms]\nden = ['radio is unplugged']",
    )
    .unwrap();
    // The suite's own file is no house, whatever its name.
    let played = gold(
        place,
        "cottage.toml",
        &format!("houses = ['cottage', 'flat']{RADIO}"),
    );
    assert_eq!(
        played,
        [("radio@cottage".into(), true), ("radio@flat".into(), false)]
    );
    let built_in = json(
        place,
        "eval --suite household-dev --only *stove@flat --method gold --out run",
    );
    assert_eq!(built_in["rows"][0]["sr"], 1.0);
}

#[test]
fn names_that_differ_get_ids_that_differ_however_they_are_encoded() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    for house in ["cabin.v1.toml", "cabin.v2.toml"] {
        fs::write(place.join(house), "start = 'den'\n[rooms]\nden = ['radio']").unwrap();
    }
    let ids = |houses: &str, names: &[&str]| -> Vec<_> {
        let tasks: String = names
            .iter()
            .map(|name| RADIO.replace("Radio", name))
            .collect();
        let played = gold(place, "suite.toml", &format!("houses = [{houses}]{tasks}"));
        played.into_iter().map(|(id, _)| id).collect()
    };
    assert_eq!(
        ids("'cabin.v1', 'cabin.v2.toml'", &["Radio"]),
        ["radio@cabin.v1", "radio@cabin.v2"]
    );
    assert_eq!(ids("'cottage'", &["ไม่", "ไม้"]).len(), 2);
    assert_eq!(
        ids("'cottage'", &["Cafe\u{301} radio"]),
        ["caf\u{e9}_radio@cottage"]
    );
}

#[test]
fn a_suite_s_kind_is_told_by_its_format_key_alone() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let commented = format!("# like tree-planner-transport/1\nhouses = ['cottage']{RADIO}");
    assert_eq!(gold(place, "suite.toml", &commented).len(), 1);
    fs::write(
        place.join("suite.toml"),
        "# tree-planner-bridge/1\ncommand = ['touch', 'ran']",
    )
    .unwrap();
    refused(
        place,
        "eval --suite suite.toml --method gold --out run",
        1,
        "unknown field `command`",
    );
    assert!(!place.join("ran").exists());
}

#[cfg(unix)]
#[test]
fn a_suite_may_come_from_a_pipe() {
    let place = tempfile::tempdir().unwrap();
    let mut eval = command(
        place.path(),
        "eval --suite /dev/stdin --method gold --out run",
    );
    let mut child = eval
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    write!(child.stdin.take().unwrap(), "houses = ['cottage']{RADIO}").unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(episodes(&place.path().join("run/gold"))[0]["sr"], true);
}

#[test]
fn a_huge_house_is_refused_unbuilt_and_a_slip_in_a_long_line_briefly() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    fs::write(place.join("script.txt"), "[Walk] <table> (1)").unwrap();
    let house = format!(
        "start = 'den'\n[rooms]\nden = ['table', {}",
        "'100 cup on table', ".repeat(1000)
    );
    let replay = "replay script.txt --scene den.toml";
    fs::write(place.join("den.toml"), format!("{house}]")).unwrap();
    refused(place, replay, 1, "100003 nodes, and the limit is 4096");
    fs::write(place.join("den.toml"), format!("{house}oops]")).unwrap();
    let said = String::from_utf8(super::run(place, replay).stderr).unwrap();
    assert!(
        said.contains("line 3, column 20017, at `oops]`") && said.len() < 600,
        "{said}"
    );
}

#[test]
fn a_run_records_only_the_rules_that_bear_on_its_scores() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let house = "rules = 'virtualhome'\nstart = 'den'\n[rooms]\nden = ['cup']\nhall = []";
    fs::write(place.join("hut.toml"), house).unwrap();
    for (thing, keys) in [
        ("character", &["protocol", "suite"][..]),
        ("cup", &["protocol", "room_of_a_thing", "suite"]),
    ] {
        let task = RADIO.replace("radio is on", &format!("{thing} in hall"));
        fs::write(place.join("suite.toml"), format!("houses = ['hut']{task}")).unwrap();
        json(
            place,
            &format!("eval --suite suite.toml --method gold --out {thing}"),
        );
        let run: Value =
            tree_planner::text::read_json(&place.join(thing).join("gold/run.json")).unwrap();
        let mut recorded: Vec<_> = run["settings"].as_object().unwrap().keys().collect();
        recorded.sort();
        assert_eq!(recorded, keys);
    }
}

#[test]
fn what_fits_every_at_the_start_must_be_kept_and_breaks_no_other_rule() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let house = "start = 'den'\n[rooms]\nden = ['radio', 'light is on']\nhall = ['light']";
    fs::write(place.join("hut.toml"), house).unwrap();
    let radio = "[Walk] <radio> (1); [SwitchOn] <radio> (1)";
    let dark = format!("{radio}; [Walk] <light> (1); [SwitchOff] <light> (1)");
    let lit = format!("{dark}; [Walk] <hall> (1); [Walk] <light> (2); [SwitchOn] <light> (2)");
    for (rules, plan, sr) in [
        ("only = true\nleave = ['light in hall']", &dark, true),
        ("", &lit, false),
    ] {
        let goals = "goals = ['radio is on', 'then every light is off']";
        let suite = format!("houses = ['hut']\n[[tasks]]\nname = 'Dark'\n{goals}\n{rules}");
        fs::write(place.join("suite.toml"), suite).unwrap();
        let episode = play_plan(place, "suite.toml", "dark@hut", plan);
        assert_eq!([&episode["exec"], &episode["sr"]], [true, sr], "{episode}");
    }
}

#[test]
fn a_thing_that_is_unplugged_goes_off_and_breaks_no_rule_by_that() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let house = "start = 'den'\n[rooms]\nden = ['lamp is on', 'radio is on and unplugged']";
    fs::write(place.join("hut.toml"), house).unwrap();
    let unplug = "[Walk] <lamp> (1); [PlugOut] <lamp> (1)";
    let plug_in = "[Walk] <radio> (1); [PlugIn] <radio> (1); [SwitchOn] <radio> (1)";
    for (goals, plan, sr) in [
        ("'lamp is unplugged'", unplug, true),
        ("'lamp is off'", unplug, false),
        ("'radio is plugged_in', 'radio is on'", plug_in, true),
    ] {
        let suite =
            format!("houses = ['hut']\nonly = true\n[[tasks]]\nname = 'Do'\ngoals = [{goals}]");
        fs::write(place.join("suite.toml"), suite).unwrap();
        let episode = play_plan(place, "suite.toml", "do@hut", plan);
        assert_eq!(episode["gcr"], 1.0, "{episode}");
        assert_eq!(episode["sr"], sr, "{episode}");
    }
}

#[test]
fn a_graph_s_rules_and_names_are_never_lost() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    fs::write(place.join("script.txt"), "[Walk] <lamp> (1)").unwrap();
    let suite = suite_by_id(json!([lamp_entry("light", &["ON"])]));
    let eval = "eval --suite suite.json --method gold --out run";
    for (from, to, message) in [
        (r#""rules""#, r#""rule""#, "write `rules`"),
        (
            r#""edges""#,
            r#""note":1,"note":2,"edges""#,
            "`note` is given twice",
        ),
    ] {
        let slip = |json: &Value| json.to_string().replace(from, to);
        fs::write(place.join("suite.json"), slip(&suite)).unwrap();
        refused(place, eval, 1, message);
        fs::write(place.join("den.json"), slip(&suite["graphs"]["den"])).unwrap();
        refused(place, "replay script.txt --scene den.json", 1, message);
    }
    let twice = r#""graphs":{"den":{"nodes":[],"edges":[]},"#;
    let twice = suite.to_string().replace(r#""graphs":{"#, twice);
    fs::write(place.join("suite.json"), twice).unwrap();
    refused(place, eval, 1, "`den` is given twice");
}

#[test]
fn only_an_older_import_replaces_a_node_by_adding_it() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let radio = json!([{ "id": 3, "class_name": "radio", "properties": ["HAS_SWITCH"], "states": ["OFF"] }]);
    let mut suite = suite_by_id(json!([lamp_entry("light", &["ON"])]));
    suite["unscored"] = json!([]);
    suite["entries"][0]["setup"] = json!({ "nodes_added": radio, "states_added": [] });
    write_json(&place.join("suite.json"), &suite);
    let eval = "eval --suite suite.json --method gold --out run";
    refused(place, eval, 1, "two nodes have the id 3");

    let mut older = suite.clone();
    older["show_descriptions"] = false.into();
    for key in ["description", "program", "program_bound"] {
        older["entries"][0][key] = Value::Null;
    }
    suite["entries"][0]["setup"] = json!({ "nodes_replaced": radio });
    for suite in [suite, older] {
        write_json(&place.join("suite.json"), &suite);
        let plan = "[Walk] <radio> (1); [SwitchOn] <radio> (1)";
        assert_eq!(play_plan(place, "suite.json", "light", plan)["sr"], true);
    }
}
