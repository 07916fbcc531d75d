//! Pipes, standard input, and places that cannot be written.

use std::fs;

use serde_json::Value;

use super::{command, json, refused, run, workplace};

#[test]
fn plan_takes_one_task_a_line_and_outlives_a_bad_one() {
    let place = workplace();
    let tasks = place.path().join("tasks.txt");
    fs::write(
        &tasks,
        format!("\u{feff}Rest\r\n\r\n{}\r\nSit down", "long ".repeat(9000)),
    )
    .unwrap();
    let mut plan = command(
        place.path(),
        "plan --json --method tree --scene hut.toml -n 2 --max-tokens 60 --prompts . --model .",
    );
    let output = plan.stdin(fs::File::open(tasks).unwrap()).output().unwrap();
    let results: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        results
            .iter()
            .map(|result| result["steps"].is_array())
            .collect::<Vec<_>>(),
        [true, false, true]
    );
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1)
            && said.matches("Loaded").count() == 1
            && said.contains("context"),
        "{said}"
    );
}

#[test]
fn a_closed_pipe_is_an_error_and_the_episodes_are_kept() {
    let place = workplace();
    for line in [
        "completions bash",
        "eval --suite chores.toml --method gold --out run",
        "report run --all",
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = command(place.path(), line).stdout(closed).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains("cannot write to standard output"),
            "{line}: {said}"
        );
    }
    assert_eq!(json(place.path(), "report run")["rows"][0]["episodes"], 2);
    assert!(
        String::from_utf8_lossy(&run(place.path(), "completions zsh").stdout)
            .contains("--rollback")
    );
}

#[test]
fn a_place_that_cannot_be_written_is_named() {
    let place = workplace();
    json(
        place.path(),
        "eval --suite chores.toml --method gold --out run",
    );
    refused(
        place.path(),
        "eval --suite chores.toml --method gold --out hut.toml/run",
        1,
        "cannot create hut.toml/run",
    );
    refused(
        place.path(),
        "report run --html absent/page.html",
        1,
        "cannot write absent/page.html",
    );
}

#[test]
fn a_script_past_the_limit_is_refused_before_its_first_step() {
    let place = workplace();
    fs::write(
        place.path().join("long.txt"),
        "[Walk] <lamp> (1)\n".repeat(100_001),
    )
    .unwrap();
    refused(
        place.path(),
        "replay long.txt --scene hut.toml",
        1,
        "limit of 100000",
    );
}
