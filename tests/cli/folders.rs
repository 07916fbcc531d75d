//! What a run folder or a search takes up, and what it refuses.

use std::fs;

use super::rows::{SEARCH, SMALL};
use super::{json, refused, run, said, workplace};

const GOLD: &str = "eval --suite chores.toml --method gold";

#[test]
fn episodes_without_their_settings_are_neither_adopted_nor_passed_over() {
    let place = workplace();
    let eval = "eval --suite transport --only test-00* --frames 50 --method rhp,greedy --out run";
    json(place.path(), eval);
    fs::remove_file(place.path().join("run/rhp/run.json")).unwrap();
    for line in [eval, "report run"] {
        refused(place.path(), line, 1, "run/rhp/run.json is missing");
    }
}

#[test]
fn a_search_never_gives_another_s_archive_or_templates_as_its_own() {
    let place = workplace();
    let folder = place.path();
    let evolve = format!("evolve --suite chores.toml {SEARCH} {SMALL} --out search");
    let other = include_str!("../../archives/household.json");
    let archive = folder.join("search/archive.json");
    fs::create_dir(folder.join("search")).unwrap();
    fs::write(&archive, other).unwrap();
    refused(folder, &evolve, 1, "search/archive.json are unknown");
    assert!(!folder.join("search/templates").exists());

    fs::remove_file(&archive).unwrap();
    assert_eq!(json(folder, &evolve), json(folder, &evolve));
    fs::write(&archive, other).unwrap();
    refused(folder, &evolve, 1, "is not the result of this search");
    assert_eq!(fs::read_to_string(&archive).unwrap(), other);

    fs::remove_file(&archive).unwrap();
    fs::remove_file(folder.join("search/search.json")).unwrap();
    refused(folder, &evolve, 1, "such as search/templates/000");
}

#[test]
fn a_run_of_nothing_but_errors_fails_and_is_played_again_once_mended() {
    let place = workplace();
    let folder = place.path();
    let prompt = |variable: &str| {
        let text = format!("{{% filter user %}}{{{{ {variable} }}}}{{% endfilter %}}");
        fs::write(folder.join("sample.jinja"), text).unwrap();
    };
    let eval = format!("{GOLD},best-first {SMALL} --out run");
    prompt("taks");
    let output = run(folder, &eval);
    let told = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(
        told.contains("every episode of best-first ended in an error") && told.contains("taks")
    );

    prompt("task");
    let retry = format!("{eval} --retry-errors");
    let row = &json(folder, &retry)["rows"][1];
    assert_eq!([&row["episodes"], &row["errors"]], [2, 0]);
    // Now there are results to lose.
    prompt("task ~ '!'");
    refused(folder, &retry, 1, "sample.jinja was");
}

#[test]
fn fewer_repeats_take_back_those_that_were_never_played() {
    let place = workplace();
    let missing = |more: &str| {
        json(place.path(), &format!("{GOLD} --out run {more}"))["rows"][0]["missing"].take()
    };
    assert_eq!(missing("--repeats 1000 --shard 0/2000"), 1999);
    assert_eq!(missing("--only switch*"), 1999);
    assert_eq!(missing("--repeats 2"), 0);
}

#[test]
fn a_shard_opens_without_its_empty_folder_and_loses_what_kills_have_left() {
    let place = workplace();
    let folder = place.path();
    let eval = format!("{GOLD} --shard 0/3 --out first");
    json(folder, &eval);
    json(folder, &format!("{GOLD} --shard 2/3 --out last"));
    fs::remove_dir(folder.join("last/gold/episodes")).unwrap();
    assert_eq!(json(folder, "report first last")["rows"][0]["episodes"], 1);

    let leftover = folder.join("first/gold/episodes/.tmpAbCdEf");
    fs::write(&leftover, "{\"id\": ").unwrap();
    json(folder, &eval);
    assert!(!leftover.exists());
}

#[test]
fn a_shard_refuses_another_number_of_shards() {
    let place = workplace();
    json(place.path(), &format!("{GOLD} --shard 0/2 --out run"));
    for shard in ["0/1", "0/3"] {
        let line = format!("{GOLD} --shard {shard} --out run");
        refused(place.path(), &line, 1, "holds one of 2 shards");
    }
}

#[test]
fn arms_with_many_settings_get_folders_of_their_own() {
    let place = workplace();
    let file = "suite = 'chores.toml'\nonly = 'plug*'\nmodel = 'random:tiny'\nprompts = '.'\n[[runs]]\n\
        method = 'best-first'\nsamples = 1\nmax_corrections = 0\ntemperature = 0.8\ntop_p = [0.9, 0.95]\n\
        max_tokens = 8\ngrammar = true\nweights = 'hybrid'\nlanguage = 'scored'\nalpha = 0.5\nprotocol = 'default'\n\
        gold_plan = false\nshow_goals = false\nkeep_examples = false\nrecover = true\nswitch = 'farthest'\n\
        rollback = 'in-place'\nstall = 10\npolicies = 'elites'";
    fs::write(place.path().join("long.toml"), file).unwrap();
    let eval = "eval --experiment long.toml --out run";
    assert_eq!(
        json(place.path(), eval)["rows"].as_array().unwrap().len(),
        2
    );
    assert!(said(place.path(), eval).contains("\n0 episodes to play"));
}

#[test]
fn a_run_of_errors_that_is_replaced_leaves_no_episodes_missing() {
    let place = workplace();
    let folder = place.path();
    let suite = |task: &str| {
        let text = format!("houses = ['hut']\n[[tasks]]\ngoals = ['lamp is on']\n{task}");
        fs::write(folder.join("chores.toml"), text).unwrap();
    };
    let eval = format!("{GOLD} --retry-errors --out run");
    suite("name = 'No plan'");
    assert!(!run(folder, &eval).status.success());
    suite("name = 'Light'\nplan = '[Walk] <lamp> (1)'");
    assert_eq!(json(folder, &eval)["rows"][0]["missing"], 0);
}
