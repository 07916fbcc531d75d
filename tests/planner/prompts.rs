//! The templates, and the examples in them.

use std::fs;

use tree_planner::planner::{Method, Prompts, Settings, Task};

use super::{HOUSE, play_in};

#[test]
fn prompts_are_replaced_file_by_file() {
    let folder = tempfile::tempdir().unwrap();
    let load = || Prompts::load(Some(folder.path()));
    assert!(load().err().unwrap().to_string().contains("has none of"));
    fs::write(
        folder.path().join("examples.txt"),
        "\u{feff}task: Nap\r\n\r\n[Sleep]\r\n",
    )
    .unwrap();
    let (prompts, built_in) = (load().unwrap(), Prompts::load(None).unwrap());
    assert_eq!(
        serde_json::json!(prompts.examples()),
        serde_json::json!([{ "task": "Nap", "steps": ["[Sleep]"] }])
    );
    assert_ne!(
        prompts.digest("examples.txt"),
        built_in.digest("examples.txt")
    );
    assert_eq!(
        prompts.digest("sample.jinja"),
        built_in.digest("sample.jinja")
    );
    fs::write(
        folder.path().join("sample.jinja"),
        "{% filter user %}{{ tsak }}{% endfilter %}",
    )
    .unwrap();
    assert!(
        load()
            .unwrap()
            .messages("sample.jinja", serde_json::json!({}))
            .unwrap_err()
            .to_string()
            .contains("tsak")
    );
    fs::write(folder.path().join("sample.jinja"), "Do it").unwrap();
    assert!(
        load()
            .unwrap()
            .messages("sample.jinja", serde_json::json!({}))
            .unwrap_err()
            .to_string()
            .contains("outside")
    );
}

#[test]
fn an_evaluated_task_is_left_out_of_the_examples() {
    for method in [Method::Tree, Method::ZeroShot, Method::Progprompt] {
        let shows = |held_out| {
            let task = Task {
                held_out,
                ..Task::new("watch the TV!")
            };
            play_in(
                HOUSE,
                &task,
                method,
                &Settings::default(),
                vec![vec![String::new()]],
            )
            .prompts[0]
                .contains("Task: Watch TV")
        };
        assert!(shows(false) && !shows(true), "{method:?}");
    }
}

#[test]
fn a_prompt_that_would_not_be_read_is_refused() {
    for (name, advice) in [
        ("sampel.jinja", "name it sample.jinja"),
        ("Sample.j2", "name it sample.jinja"),
        ("sample.jinja.txt", "name it sample.jinja"),
        ("example.txt", "name it examples.txt"),
        ("outcomes.jinja", "no method has a prompt of that name"),
        ("where.jinja", "no method has a prompt of that name"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        for harmless in [
            "step.jinja",
            "step.jinja.bak",
            "notes.txt",
            ".step.jinja.swp",
        ] {
            fs::write(folder.path().join(harmless), "").unwrap();
        }
        Prompts::load(Some(folder.path())).unwrap();
        fs::write(folder.path().join(name), "").unwrap();
        let error = Prompts::load(Some(folder.path()))
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(name) && error.contains(advice), "{error}");
    }
}

#[test]
fn what_an_editor_adds_unseen_stays_out_of_the_prompts() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("examples.txt", include_str!("../../prompts/examples.txt")),
        ("sample.jinja", include_str!("../../prompts/sample.jinja")),
    ];
    for (name, text) in files {
        let typed = text.replace(' ', "\u{a0}").replace('\n', " \t\r");
        fs::write(folder.path().join(name), typed).unwrap();
    }
    let own = Prompts::load(Some(folder.path())).unwrap();
    let built_in = Prompts::load(None).unwrap();
    for (name, _) in files {
        assert_eq!(own.digest(name), built_in.digest(name));
    }
}
