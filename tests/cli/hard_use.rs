//! Pipes, standard input, and places that cannot be written.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{command, json, refused, run, said, workplace, write_json};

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

#[test]
fn control_characters_never_reach_the_terminal() {
    let place = workplace();
    let folder = place.path();
    let id = "a\u{1b}[2J\u{9b}\r";
    let hello =
        json!({ "protocol": "tree-planner-bridge/1", "world": "w", "episodes": [{ "id": id }] });
    let suite =
        json!({ "format": hello["protocol"], "command": ["printf", "%s\\n", hello.to_string()] });
    write_json(&folder.join("odd.json"), &suite);
    for line in [
        "eval --suite odd.json --method random --repeats 2 --shard 0/2 --out run",
        "report run --table missing --format csv",
        "plan \u{1b}[2J --method tree --scene hut.toml -n 1 --max-tokens 8 --model random:tiny --prompts .",
    ] {
        let output = run(folder, line);
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let is_obeyed = |c: char| c.is_control() && c != '\n';
        assert!(
            shown.contains("\\u001b[2J") && !shown.contains(is_obeyed),
            "{shown:?}"
        );
    }
    assert_eq!(
        json(folder, "report run --table missing")["tables"]["missing"][0]["id"],
        id
    );
}

#[test]
fn a_runaway_template_is_an_error_that_names_it() {
    let place = workplace();
    let plan = "plan Rest --method tree --scene hut.toml --model random:tiny";
    for (template, message) in [
        ("{% for i in range(100000) %}{% for j in range(100000) %}{% endfor %}{% endfor %}".into(), "takes more than"),
        ("{% set n = namespace(s='ab') %}{% for i in range(40) %}{% set n.s = n.s ~ n.s %}{% endfor %}".into(), "takes more than"),
        (format!("{{{{ 1{} }}}}", "+1".repeat(200_000)), "is larger than"),
    ] {
        fs::write(place.path().join("sample.jinja"), template).unwrap();
        for (flag, name) in [("--prompts .", "sample.jinja"), ("--chat-template sample.jinja", "chat template")] {
            refused(place.path(), &format!("{plan} {flag}"), 1, &format!("{name} {message}"));
        }
    }
    let nested = "{% set n = namespace(s=[]) %}{% for i in range(100000) %}{% set n.s = [[[[[[[[n.s]]]]]]]] %}{% endfor %}";
    fs::write(place.path().join("sample.jinja"), nested).unwrap();
    refused(
        place.path(),
        &format!("{plan} --prompts ."),
        1,
        "takes more than",
    );
    // The longest chain that the limit allows.
    fs::write(
        place.path().join("sample.jinja"),
        format!("{{{{ 1{} }}}}", "+1".repeat(65_000)),
    )
    .unwrap();
    refused(place.path(), &format!("{plan} --prompts ."), 1, "\"65001\"");
}

#[test]
fn a_grammar_s_error_ends_with_its_reason() {
    let place = workplace();
    let told = said(
        place.path(),
        r"sample --prompt-file prompt.txt --grammar [^\s\S] --model .",
    );
    assert!(
        told.contains("error: the grammar") && !told.contains("verbose"),
        "{told}"
    );
}

#[test]
fn the_default_cache_fits_itself_to_a_limit_on_memory() {
    let place = workplace();
    for limit in ["-v 2000000", "-v 4500000", "-d 2000000"] {
        let script = format!("ulimit {limit}; exec \"$0\" \"$@\"");
        let eval = "eval --suite chores.toml --method tree -n 2 --max-tokens 8 --repeats 4 --prompts . --model random:tiny --threads 1";
        let output = Command::new("bash")
            .current_dir(place.path())
            .args(["-c", &script, env!("CARGO_BIN_EXE_tree-planner")])
            .args(eval.split(' '))
            .args(["--out", &format!("run{limit}")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{limit}: {output:?}");
    }
}
