//! Worlds in real child processes.

use std::fs;
use std::path::Path;

use super::{episodes, json, refused, workplace};

/// Writes `<name>.toml` for a script of the repository.
fn suite(folder: &Path, name: &str, script: &str, arguments: &[&str], more: &str) {
    let script = format!("{}/{script}", env!("CARGO_MANIFEST_DIR"));
    let command = json!([&["python3", "-B", &script], arguments].concat());
    fs::write(
        folder.join(format!("{name}.toml")),
        format!("format = 'tree-planner-bridge/1'\ncommand = {command}\n{more}"),
    )
    .unwrap();
}

#[test]
fn a_child_that_fails_ends_its_episode_and_no_other() {
    let place = workplace();
    suite(
        place.path(),
        "faulty",
        "tests/children/faulty.py",
        &[],
        "timeout = 5",
    );
    let row = &json(
        place.path(),
        "eval --suite faulty.toml --method random --out run",
    )["rows"][0];
    let played = episodes(&place.path().join("run/random"));
    let errors = [
        "exit status: 3",
        "not the expected JSON: \"Loading",
        "no answer to \"act\" in 5s",
        "menu is empty",
        "`scor`",
        "request 1 in place of 2",
        "`SPL`",
    ];
    for (episode, error) in played.iter().zip(errors) {
        assert!(
            episode["error"].as_str().unwrap().contains(error),
            "{episode}"
        );
    }
    // Each keeps the last rate that it was given, and the sound one after them succeeds.
    assert_eq!(
        [&row["errors"], &row["transport_rate"], &played[7]["sr"]],
        [&json!(7), &json!(2.75 / 8.0), &json!(true)]
    );
    let again = |more: &str| {
        let output = super::run(
            place.path(),
            &format!("eval --suite faulty.toml --method random --out run --only [18]-*{more}"),
        );
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(
        again("").starts_with("0 episodes to play")
            && again(" --retry-errors").starts_with("1 episodes to play")
    );
}

#[test]
fn a_child_that_cannot_start_is_refused() {
    let place = workplace();
    for (command, message) in [
        ("['no-such-program']", "cannot start `no-such-program`"),
        (
            "['echo', '{\"protocol\": \"tree-planner-bridge/9\"}']",
            "the child speaks \"tree-planner-bridge/9\"",
        ),
        ("['true']\ntimout = 1", "unknown field `timout`"),
    ] {
        fs::write(
            place.path().join("bad.toml"),
            format!("format = 'tree-planner-bridge/1'\ncommand = {command}"),
        )
        .unwrap();
        refused(
            place.path(),
            "eval --suite bad.toml --method random --out run",
            1,
            message,
        );
    }
}

#[test]
fn recovery_frees_a_pilot_that_is_stuck_at_a_fence() {
    let place = workplace();
    let folder = place.path();
    suite(folder, "yard", "adapters/yard.py", &[], "children = 2");
    // A real model, as the tiny one cannot follow a rule.
    let mut evolve = super::online(
        folder,
        "evolve --suite yard.toml --quick --iterations 1 --model smollm2-135m --out archive",
    );
    assert!(evolve.status().unwrap().success());
    let eval = "eval --suite yard.toml --method driver,qd --only test-[0-3] --switch never --archive archive --model smollm2-135m --out run";
    assert!(super::online(folder, eval).status().unwrap().success());
    let rows = &json(folder, "report run")["rows"];
    let [driver, qd] =
        [0, 1].map(|row| ["sr", "spl", "ne"].map(|name| rows[row][name].as_f64().unwrap()));
    assert!(
        driver[0] == 0.0 && driver[2] > 3.0 && qd[0] > 0.0 && qd[1] > 0.0 && qd[1] < qd[0],
        "{rows}"
    );

    let walked = json(
        folder,
        "eval --suite yard.toml --method qd --only test-0 --archive archive --model . --rollback walk-back --out back",
    );
    assert!(
        walked["rows"][0]["errors"] == 0
            && episodes(&folder.join("back/qd"))[0]
                .to_string()
                .contains("[Return]")
    );
    refused(
        folder,
        "eval --suite yard.toml --method qd --out no",
        1,
        "no archive is built in for navigation",
    );
    refused(
        folder,
        "eval --suite yard.toml --method qd --rollback restore --out no",
        1,
        "cannot be restored",
    );
}

#[test]
fn the_example_robot_reports_failed_steps() {
    let place = workplace();
    suite(place.path(), "robot", "adapters/robot.py", &[], "");
    let row = &json(
        place.path(),
        "eval --suite robot.toml --method random --repeats 10 --out run",
    )["rows"][0];
    assert!(row["errors"] == 0 && row["sr"].as_f64() > Some(0.0));
    assert!(
        json!(episodes(&place.path().join("run/random")))
            .to_string()
            .contains("The can is empty.")
    );
}

#[test]
fn the_tdw_adapter_plays_the_menu_on_a_stand_in_for_the_gym() {
    let place = workplace();
    for split in ["test", "train"] {
        let folder = place.path().join(format!("dataset/dataset_{split}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join("test_env.json"),
            r#"[{"scene": "5a", "task": "food", "seed": 1}]"#,
        )
        .unwrap();
    }
    for module in ["tdw_gym.py", "lm_agent.py"] {
        fs::write(
            place.path().join(module),
            include_str!("../children/gym.py"),
        )
        .unwrap();
    }
    suite(place.path(), "tdw", "adapters/tdw_mat.py", &["."], "");
    let row = &json(
        place.path(),
        "eval --suite tdw.toml --method greedy --out run",
    )["rows"][0];
    let played = &episodes(&place.path().join("run/greedy"))[0];
    let steps: Vec<_> = played["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| &event["action"])
        .collect();
    assert_eq!(
        steps,
        [
            "[Grasp] <apple> (7)",
            "[Explore]",
            "[GoTo] <bedroom> (2000)",
            "[Explore]",
            "[Deliver]"
        ],
        "{played}"
    );
    assert_eq!([&row["transport_rate"], &row["efficiency"]], [1.0, 0.75]);
}
