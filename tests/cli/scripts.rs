//! Scripts and given plans: nothing in them is dropped or taken for something else.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::{episodes, json, play_plan, refused, run, write_json};

const STUDY: &str = "start = 'study'
[rooms]
study = ['desk', 'lamp on desk', 'cup on desk', 'shelf', 'lamp on shelf is on', 'cup on shelf is dirty']";

const CHORES: &str = r#"houses = ["study"]
[[tasks]]
name = "Dark"
goals = ["lamp is off"]
plan = "[Walk] <lamp> (1.7)\n[SwitchOff] <lamp> (1)"
[[tasks]]
name = "Tidy"
goals = ["cup on desk", "cup is clean"]
[[tasks]]
name = "And off"
goals = ["lamp on shelf is off"]
[[tasks.earlier]]
name = "Wash"
goals = ["cup is clean"]
plan = "[Walk] <cup> (1)\n[Walk] <cup> (2)\n[Wash] <cup> (2)"
"#;

/// The lamps are nodes 4 and 7, and only the second is on.
fn study() -> TempDir {
    let place = tempfile::tempdir().unwrap();
    fs::write(place.path().join("study.toml"), STUDY).unwrap();
    fs::write(place.path().join("chores.toml"), CHORES).unwrap();
    place
}

/// Whether each step of a script succeeds.
fn replay(place: &Path, script: &str) -> Vec<bool> {
    fs::write(place.join("script.txt"), script).unwrap();
    let output = run(place, "replay script.txt --scene study.toml --json");
    let steps = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    steps.map(|step| step.unwrap()["ok"] == true).collect()
}

/// An episode's steps, with `[End]` after those of an earlier instruction.
fn lines(episode: &Value) -> Vec<&str> {
    let events = episode["events"].as_array().unwrap().iter();
    let starts_the_last = |event: &Value| {
        event["note"]
            .as_str()
            .is_some_and(|note| note.starts_with("Instruction"))
    };
    events
        .filter_map(|event| match event["event"].as_str() {
            Some("step") => event["action"].as_str(),
            _ => starts_the_last(event).then_some("[End]"),
        })
        .collect()
}

#[test]
fn an_episode_s_steps_give_the_same_result_when_they_are_read_back() {
    let place = study();
    let place = place.path();
    for protocol in ["default", "official"] {
        let eval = "eval --suite chores.toml --method";
        json(
            place,
            &format!("{eval} action-table --show-goals --protocol {protocol} --out {protocol}"),
        );
        let played = episodes(&place.join(protocol).join("action-table"));
        let plan = |episode: &Value| {
            (
                episode["id"].as_str().unwrap().into(),
                json!(lines(episode)),
            )
        };
        let plans: Map<_, _> = played.iter().map(plan).collect();
        write_json(&place.join("plans.json"), &plans.into());
        json(
            place,
            &format!("{eval} given --plans plans.json --out again-{protocol}"),
        );
        let again = episodes(&place.join(format!("again-{protocol}/given")));
        assert_eq!(again.len(), 3);
        for (played, again) in played.iter().zip(&again) {
            assert_eq!([&played["sr"], &again["sr"]], [true, true], "{again}");
            assert_eq!(lines(played), lines(again));
            let steps = lines(played)
                .into_iter()
                .filter(|line| *line != "[End]")
                .collect_vec();
            assert_eq!(replay(place, &steps.join("\n")), vec![true; steps.len()]);
        }
    }
}

#[test]
fn a_plan_may_be_a_record_whose_failed_steps_are_passed_over() {
    let place = study();
    let place = place.path();
    let steps = json!([
        { "event": "noted", "note": "Hm" },
        { "event": "step", "action": "[Grab] <desk> (1)", "error": "No." },
        { "action": "[Sit] <desk> (1)", "ok": false },
        { "event": "step", "action": "[Walk] <lamp> (1.7)", "error": null },
        { "action": "[SwitchOff] <lamp> (1)", "ok": true },
    ]);
    write_json(
        &place.join("plans.json"),
        &json!({ "dark@study": steps, "tidy@study": [] }),
    );
    json(
        place,
        "eval --suite chores.toml --method given --plans plans.json --out run",
    );
    let [_, dark, tidy] = &episodes(&place.join("run/given"))[..] else {
        panic!()
    };
    assert_eq!(
        [&dark["sr"], &tidy["exec"], &tidy["sr"]],
        [true, true, false]
    );
}

#[test]
fn node_ids_are_not_taken_for_labels() {
    let place = study();
    let place = place.path();
    let play = |plan| play_plan(place, "chores.toml", "dark@study", plan);
    for plan in [
        "<char0> [walk] <lamp> (7); <char0> [switchoff] <lamp> (7)",
        "[Walk] <desk> (1); [Walk] <lamp> (1.7); [SwitchOff] <lamp> (1)",
    ] {
        let episode = play(plan);
        assert_eq!(episode["sr"], true, "{episode}");
        assert!(
            lines(&episode).contains(&"[Walk] <lamp> (1.7)"),
            "{episode}"
        );
        assert_eq!(replay(place, &plan.replace(';', "\n")).last(), Some(&true));
    }
    fs::write(
        place.join("mixed.txt"),
        "[Walk] <desk> (1)\n[Walk] <lamp> (7)",
    )
    .unwrap();
    refused(
        place,
        "replay mixed.txt --scene study.toml",
        1,
        "<lamp> (7) looks like a node id",
    );
    assert_eq!(
        replay(place, "[Walk] <lamp> (1.3)"),
        [false],
        "node 3 is the desk"
    );

    fs::write(
        place.join("dark.txt"),
        "Dark\n\n[Walk] <lamp> (7)\n[SwitchOff] <lamp> (7)",
    )
    .unwrap();
    json(
        place,
        "import virtualhome dark.txt --graphs study.toml --out dark.json",
    );
    let suite: Value = tree_planner::text::read_json(&place.join("dark.json")).unwrap();
    assert_eq!(
        suite["entries"][0]["goals"],
        json!([{ "type": "state", "id": 7, "state": "OFF" }])
    );
}

#[test]
fn no_words_of_a_plan_are_dropped() {
    let place = study();
    let place = place.path();
    for (plan, message) in [
        ("Walk lamp;; [Walk] <lamp> (1)", "line 1: a step starts"),
        (
            "[Walk] <lamp> (1), [SwitchOn] <lamp>",
            "no part of the step",
        ),
        ("[Walk] <lamp> (1); [End]; [Walk] <desk> (1)", "has 2 parts"),
        ("<char1> [Walk] <lamp> (1)", "only one character"),
        (" ", "is blank"),
    ] {
        // An entry that runs keeps the command from failing as a whole.
        write_json(
            &place.join("plans.json"),
            &json!({ "dark@study": plan.replace(';', "\n"), "tidy@study": [] }),
        );
        json(
            place,
            "eval --suite chores.toml --method given --plans plans.json --out run",
        );
        let error = episodes(&place.join("run/given"))[1]["error"].to_string();
        assert!(error.contains(message), "{plan}: {error}");
        fs::remove_dir_all(place.join("run")).unwrap();
    }
    fs::write(place.join("script.txt"), "[Sit] <couch> (1); [StandUp]").unwrap();
    refused(
        place,
        "replay script.txt",
        1,
        "line 1: \"; [StandUp]\" is no part",
    );
}

#[test]
fn a_dotted_number_does_not_turn_node_ids_into_labels() {
    let place = study();
    let place = place.path();
    let script =
        "[Walk] <desk> (1.3)\n[Walk] <desk> (1)\n[Walk] <lamp> (7)\n[SwitchOff] <lamp> (7)";
    assert_eq!(replay(place, script), [true; 4]);
    let mixed = format!("{script}\n[Walk] <shelf> (1)");
    fs::write(place.join("mixed.txt"), mixed).unwrap();
    let line = "replay mixed.txt --scene study.toml";
    refused(place, line, 1, "<lamp> (7) looks like a node id");
}

const MANNERS: &str = r#"
[[tasks]]
name = "Where is the clean cup?"
answer = ["desk"]
[[tasks]]
name = "Fly"
endings = ["refused"]
[[tasks]]
name = "Dark, and fly"
goals = ["lamp is off"]
endings = ["incomplete"]
"#;

#[test]
fn an_episode_s_events_read_back_with_their_instructions_answers_and_endings() {
    let place = study();
    let place = place.path();
    fs::write(place.join("all.toml"), format!("{CHORES}{MANNERS}")).unwrap();
    let eval = "eval --suite all.toml --method";
    json(
        place,
        &format!("{eval} gold,action-table --show-goals --out run"),
    );
    for arm in ["gold", "action-table"] {
        let played = episodes(&place.join("run").join(arm));
        assert_eq!(played.iter().filter(|one| one["sr"] == true).count(), 3);
        let plan = |one: &Value| (one["id"].as_str().unwrap().into(), one["events"].clone());
        let plans: Map<_, _> = played.iter().map(plan).collect();
        write_json(&place.join("plans.json"), &plans.into());
        json(
            place,
            &format!("{eval} given --plans plans.json --out {arm}"),
        );
        let again = episodes(&place.join(arm).join("given"));
        for (played, again) in played.iter().zip_eq(&again) {
            for key in ["sr", "gcr", "ending", "goals", "mistake"] {
                assert_eq!(played[key], again[key], "{key} of {again}");
            }
        }
    }
}

#[test]
fn a_record_that_stops_at_an_earlier_instruction_fails_there_again() {
    let place = study();
    let place = place.path();
    let eval = "eval --suite chores.toml --only and_off* --method given --plans plans.json --out";
    let mut plan = json!("[End]\n[Walk] <lamp> (1.7) # before [End]\n[SwitchOff] <lamp> (1)");
    for out in ["first", "second"] {
        write_json(&place.join("plans.json"), &json!({ "and_off@study": plan }));
        json(place, &format!("{eval} {out}"));
        let mut episode = episodes(&place.join(out).join("given")).remove(0);
        assert_eq!(episode["mistake"], "it failed at \"Wash\"");
        assert_eq!(episode["ending"], "finished");
        plan = episode["events"].take();
    }
}

#[test]
fn control_characters_in_names_reach_no_terminal() {
    let place = study();
    let place = place.path();
    fs::write(place.join("script.txt"), "[Walk] <a\u{1b}c\u{9b}> (1)").unwrap();
    for flag in ["", " --json"] {
        let output = run(place, &format!("replay script.txt{flag}"));
        let shown = String::from_utf8(output.stdout).unwrap();
        assert!(shown.contains(r"<a\u001bc\u009b>"), "{shown}");
        assert!(!shown.contains(['\u{1b}', '\u{9b}']), "{shown}");
    }
    let suite = CHORES.replace("name = \"Dark\"", "name = \"Dark\"\nid = \"da\\nrk\"");
    fs::write(place.join("odd.toml"), suite).unwrap();
    let told = super::said(place, "eval --suite odd.toml --method gold --out run");
    assert!(told.contains(r"gold da\u000ark@study: success"), "{told}");
}
