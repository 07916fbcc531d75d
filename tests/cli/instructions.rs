//! Suites that score the whole trajectory, and the built-in one, `instructions`.

use std::collections::HashSet;
use std::fs;

use super::{episodes, json, play_plan};

const RADIO: &str = "[Walk] <radio> (1); [SwitchOn] <radio> (1);";
const APPLE: &str =
    "[Walk] <apple> (1); [Grab] <apple> (1); [Walk] <desk> (1); [PutBack] <apple> (1) <desk> (1);";
const AIRING: &str = "[Walk] <window> (1); [Open] <window> (1); [Close] <window> (1);";
const PEN: &str =
    "[Walk] <pen> (1); [Grab] <pen> (1); [Walk] <bed> (1); [PutBack] <pen> (1) <bed> (1);";
const PEEK: &str = "[Walk] <fridge> (1); [Open] <fridge> (1);";

#[test]
fn the_manual_s_suite_names_each_mistake() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let manual = include_str!("../../docs/households.md");
    let (_, suite) = manual.split_once("# manners.toml").unwrap();
    let (suite, _) = suite.split_once("```").unwrap();
    fs::write(place.join("manners.toml"), suite).unwrap();

    let lamp_off = "[Walk] <lamp> (1); [SwitchOff] <lamp> (1)";
    for (id, steps, mistake) in [
        ("order", vec![RADIO, PEEK, APPLE], None),
        ("order", vec![APPLE, RADIO], Some("another order")),
        (
            "order",
            vec![RADIO, AIRING, APPLE],
            Some("leave the window"),
        ),
        (
            "order",
            vec![RADIO, APPLE, PEN],
            Some("moved or switched the pen"),
        ),
        ("where_is_the_milk", vec![PEEK], Some("no answer says")),
        ("where_is_the_milk", vec![PEN], Some("leave the pen")),
        (
            "put_the_pen_and_the_guitar_on_the_bed",
            vec![PEN],
            Some("cannot be done"),
        ),
        ("now_turn_it_off", vec![lamp_off], None),
    ] {
        let id = format!("{id}@cottage");
        let episode = play_plan(place, "manners.toml", &id, &steps.concat());
        assert_eq!(episode["sr"], mistake.is_none(), "{episode}");
        assert_eq!(episode["wrong_finished"], mistake.is_some(), "{episode}");
        let said = episode["mistake"].as_str().unwrap_or_default();
        assert!(said.contains(mistake.unwrap_or_default()), "{episode}");
    }
}

#[test]
fn every_reference_plan_is_right_and_the_splits_share_no_task() {
    let place = tempfile::tempdir().unwrap();
    let place = place.path();
    let mut tasks = HashSet::new();
    for (split, least) in [("dev", 60), ("test", 110)] {
        let line = format!("eval --suite instructions --split {split} --method gold --out {split}");
        json(place, &line);
        let episodes = episodes(&place.join(split).join("gold"));
        assert!(episodes.len() >= least);
        for episode in episodes {
            let id = &episode["id"];
            assert_eq!(episode["sr"], true, "{id}: {}", episode["mistake"]);
            assert!(tasks.insert(episode["task"].to_string()), "{id}");
        }
    }
}
