//! Which rows and episodes a report sets beside each other.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tree_planner::report::Scale;

use super::{episodes, json, said, workplace, write_json};

const CARRY: &str = "eval --suite transport --frames 600";

#[test]
fn rows_of_other_episodes_stand_apart_and_lack_the_other_world_s_scores() {
    let place = workplace();
    let folder = place.path();
    json(
        folder,
        &format!("{CARRY} --method greedy --only test-0[01]* --out a"),
    );
    json(folder, "eval --suite chores.toml --method gold --out b");
    json(
        folder,
        &format!("{CARRY} --method rhp --only test-0[12]* --out c"),
    );
    json(
        folder,
        &format!("{CARRY} --method random --only test-0[01]* --out d"),
    );
    let report = json(
        folder,
        "report a b c d --table main,paired --html page.html --figures f",
    );
    let main = report["tables"]["main"].as_array().unwrap();
    let column = |name: &str| Value::from_iter(main.iter().map(|row| row[name].clone()));
    assert_eq!(
        column("set"),
        json!([
            "1: 2 of transport",
            "1: 2 of transport",
            "2: 2 of chores",
            "3: 2 of transport"
        ])
    );
    assert_eq!(column("sr"), json!([null, null, 1.0, null]));
    assert_eq!(column("exec"), json!([null, null, 1.0, null]));
    assert_eq!(report["tables"]["paired"][1]["episodes"], 1);
    assert!(report["caveats"].to_string().contains("3 different sets"));
    let page = fs::read_to_string(folder.join("page.html")).unwrap();
    let main = page.split("</details>").next().unwrap();
    assert_eq!(
        ["<table>", "<th>exec"].map(|tag| main.matches(tag).count()),
        [3, 1]
    );
    let plot = fs::read_to_string(folder.join("f/success-billed-set-1.svg")).unwrap();
    assert!(plot.contains("random") && !plot.contains("rhp"));

    let alike = json(folder, "report a d");
    assert!(alike["caveats"] == json!([]) && alike["tables"]["main"][0].get("set").is_none());
}

#[test]
fn transport_episodes_of_one_house_count_as_one() {
    let place = workplace();
    let line = format!("{CARRY} --method greedy --only test-{{00,01,02,12,13,14}}* --out run");
    let row = &json(place.path(), &line)["rows"][0];
    let played = episodes(&place.path().join("run/greedy"));
    let by = |name: &str| {
        let values = played.iter().map(|episode| {
            (
                episode[name].as_str().unwrap(),
                episode["transport_rate"].as_f64().unwrap(),
            )
        });
        Scale::Share
            .mean(&values.collect::<Vec<_>>())
            .interval
            .unwrap()[1]
    };
    let high = row["intervals"]["transport_rate"][1].as_f64().unwrap();
    assert!(
        (high - by("house")).abs() < 1e-9 && (high - by("id")).abs() > 1e-3,
        "{row}"
    );
}

/// Makes a file of results that of another program.
fn rebuild(file: &Path) {
    let mut record: Value = tree_planner::text::read_json(file).unwrap();
    record["build"] = "another".into();
    write_json(file, &record);
}

#[test]
fn rows_and_searches_of_different_builds_say_so() {
    let place = workplace();
    let folder = place.path();
    json(
        folder,
        &format!("{CARRY} --method greedy,rhp --only test-00* --out run"),
    );
    assert_eq!(said(folder, "report run --table paired"), "");
    let file = fs::read_dir(folder.join("run/rhp/episodes"))
        .unwrap()
        .next();
    rebuild(&file.unwrap().unwrap().path());
    assert!(
        said(folder, "report run --table paired")
            .contains("different builds, such as greedy and rhp")
    );

    let evolve = format!("evolve --suite chores.toml {SEARCH} {SMALL} --out search");
    assert!(!said(folder, &evolve).contains("builds"));
    rebuild(&folder.join("search/templates/000.json"));
    fs::remove_file(folder.join("search/archive.json")).unwrap();
    assert!(said(folder, &evolve).contains("2 different builds"));
    let eval = format!("eval --suite chores.toml --method qd --archive search {SMALL} --out qd");
    assert!(said(folder, &eval).contains("evolved by 2 different builds"));
}

pub const SEARCH: &str = "--population 2 --iterations 0 --episodes 1";
pub const SMALL: &str = "-n 1 --max-tokens 8 --max-corrections 0 --model random:tiny --prompts .";

#[test]
fn episodes_that_an_archive_was_evolved_on_are_known_in_an_edited_and_renamed_suite() {
    let place = workplace();
    let folder = place.path();
    json(
        folder,
        &format!("evolve --suite chores.toml {SEARCH} {SMALL} --out search"),
    );
    let suite = fs::read_to_string(folder.join("chores.toml")).unwrap();
    let suite = suite.replace("name = 'SwitchOn'", "name = 'switchon.'");
    let more = format!("{suite}[[tasks]]\nname = 'Light'\ngoals = ['lamp is on']");
    fs::write(folder.join("more.toml"), more).unwrap();
    json(
        folder,
        &format!("eval --suite more.toml --method qd --archive search {SMALL} --out run"),
    );
    let report = json(folder, "report run");
    let row = &report["tables"]["main"][0];
    assert_eq!([&row["episodes"], &row["trained_on"]], [3, 2]);
    assert!(
        report["caveats"]
            .to_string()
            .contains("evolved on 2 of these")
    );
}
