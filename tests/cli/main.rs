//! The binary, on a tiny random model: its JSON, its run folders and its messages.

mod bridge;
mod experiments;
mod folders;
mod hard_use;
mod households;
mod imports;
mod instructions;
mod page;
mod qd;
mod released;
mod rows;
mod scripts;
mod slurm;
#[path = "../support/tiny.rs"]
mod tiny;
mod wah;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use candle_core::{DType, Device};
use serde_json::{Value, json};
use tempfile::TempDir;
use tiny::{tiny, tiny_with, write_json};

/// A model folder that also holds a prompt, a suite and short planning prompts. Commands run inside it.
fn workplace() -> TempDir {
    let folder = tiny();
    let task = |verb| {
        format!(
            "[[tasks]]\nname = '{verb}'\ngoals = ['{}']\nplan = \"[Walk] <lamp> (1)\\n[{verb}] <lamp> (1)\"\n",
            if verb == "SwitchOn" {
                "lamp is on"
            } else {
                "lamp is unplugged"
            }
        )
    };
    let files = [
        ("prompt.txt", "the cat".into()),
        ("hut.toml", "start = 'den'\n[rooms]\nden = ['lamp']".into()),
        (
            "chores.toml",
            format!("houses = ['hut']\n{}{}", task("SwitchOn"), task("PlugOut")),
        ),
        (
            "opening.jinja",
            "{% filter system %}Plan.{% endfilter %}".into(),
        ),
    ];
    files
        .iter()
        .for_each(|(name, text): &(_, String)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// With the user's own model cache.
fn online(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tree-planner"));
    command.current_dir(folder).args(line.split(' '));
    command
}

fn command(folder: &Path, line: &str) -> Command {
    let mut command = online(folder, line);
    command
        .env("HF_HUB_OFFLINE", "1")
        .env("HF_HUB_CACHE", "cache");
    command
}

fn run(folder: &Path, line: &str) -> Output {
    command(folder, line).output().unwrap()
}

fn json(folder: &Path, line: &str) -> Value {
    let output = run(folder, &format!("{line} --json"));
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// What a command writes to standard error.
fn said(folder: &Path, line: &str) -> String {
    String::from_utf8(run(folder, line).stderr).unwrap()
}

/// The records in one arm's folder.
fn episodes(folder: &Path) -> Vec<Value> {
    let mut files: Vec<_> = fs::read_dir(folder.join("episodes"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    files
        .iter()
        .map(|path| tree_planner::text::read_json(path).unwrap())
        .collect()
}

/// The record of a plan, with semicolons between its steps, for one entry of a suite.
fn play_plan(folder: &Path, suite: &str, id: &str, plan: &str) -> Value {
    write_json(
        &folder.join("plans.json"),
        &json!({ id: plan.replace(';', "\n") }),
    );
    let line = format!("eval --suite {suite} --only {id} --method given --plans plans.json");
    json(folder, &format!("{line} --out played"));
    let episode = episodes(&folder.join("played/given")).remove(0);
    fs::remove_dir_all(folder.join("played")).unwrap();
    episode
}

#[track_caller]
fn refused(folder: &Path, line: &str, code: i32, message: &str) {
    let output = run(folder, line);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && said.contains(message) && output.stdout.is_empty(),
        "{line}: {said}"
    );
}

#[test]
fn outcome_tree_shows_the_users_examples_and_records_its_settings() {
    let place = workplace();
    let folder = place.path();
    let short = "{% filter user %}{% for shown in retrieved | default([]) %}{{ shown.program }};{% endfor %}{% endfilter %}";
    fs::write(folder.join("goals.jinja"), format!("{{% filter system %}}Plan.{{% endfilter %}}{short}{{% block question %}}{{% endblock %}}")).unwrap();
    let own = ["Plug", "PlugOut now", "Out", "Zzz"]
        .map(|task| format!("Task: {task}\r\n  unplug {task}\r\n"));
    fs::write(folder.join("own.txt"), own.concat()).unwrap();
    let eval = "eval --suite chores.toml --only plug* --method outcome-tree --model . --prompts . -n 1 --max-tokens 4";
    json(folder, &format!("{eval} --examples own.txt --out run"));
    let episode = episodes(&folder.join("run/outcome-tree")).remove(0);
    let prompt = episode["events"][0]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("unplug out;unplug plug;unplug plugout now;") && !prompt.contains("zzz"),
        "{prompt}"
    );

    refused(
        folder,
        &format!("{eval} --out run"),
        1,
        "own-programs.txt was",
    );
    refused(
        folder,
        &format!("{eval} --examples own.txt --without mechanics --out run"),
        1,
        "without was",
    );
    fs::write(folder.join("own.txt"), "Task: Dance\ntwirl twice").unwrap();
    refused(
        folder,
        "plan Rest --model . --examples own.txt",
        1,
        "the example \"Dance\": `twirl twice` has none",
    );
}

#[test]
fn the_model_commands_print_their_json() {
    let place = workplace();
    let json = |line: &str| {
        json(
            place.path(),
            &format!("{line} --model . --device cpu --threads 2 --seed 1"),
        )
    };

    let sampled =
        json("sample --prompt-file prompt.txt -n 3 --max-tokens 5 --temperature 1 --top-p 0.9");
    assert_eq!(
        (
            sampled["samples"].as_array().unwrap().len(),
            &sampled["tokens"]["billed"]
        ),
        (3, &json!(5 + 15))
    );
    assert!(
        sampled["samples"][0]["text"].is_string()
            && sampled["samples"][0]["logprob"].as_f64() < Some(0.0)
    );

    let scored = json("score --prompt-file prompt.txt --choice s x --choice y");
    let choices = scored["choices"].as_array().unwrap();
    assert_eq!(
        choices
            .iter()
            .map(|choice| &choice["text"])
            .collect::<Vec<_>>(),
        ["s", "x", "y"]
    );
    assert!(
        (choices
            .iter()
            .map(|choice| choice["probability"].as_f64().unwrap())
            .sum::<f64>()
            - 1.0)
            .abs()
            < 1e-9
    );

    let planned = json("plan Rest --method tree --scene hut.toml -n 4 --max-tokens 60 --prompts .");
    let failed = planned["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["ok"] == false)
        .count() as u64;
    assert!(
        planned["steps"][0]["action"]
            .as_str()
            .unwrap()
            .starts_with('[')
    );
    assert_eq!(
        failed,
        planned["corrections"].as_u64().unwrap() + u64::from(planned["ending"] != "finished")
    );

    let timed = json("bench --prompt-tokens 20 --samples 3 --new-tokens 2");
    assert!(timed["prefill_seconds"].is_f64() && timed["decode_seconds"].is_f64());
    assert_eq!(self::json(place.path(), "doctor")["checks"][0]["ok"], true);
}

#[test]
fn wrong_arguments_exit_with_2_and_other_errors_with_1() {
    let place = workplace();
    for (line, code, message) in [
        ("plan Rest -n 0", 2, "from 1 to 10000"),
        ("plan Rest --top-p 1.5", 2, "at most 1"),
        ("plan Rest --method best", 2, "tree"),
        ("plan Rest --device gpu", 2, "auto, cpu, cuda"),
        (
            "eval --suite household --method gold --out run --shard 2/2",
            2,
            "from 0 to N - 1",
        ),
        (
            "eval --suite household --method gold --out run --only nothing",
            1,
            "no episode of household matches",
        ),
        ("plan Rest --model . --device cuda:0", 1, "no CUDA support"),
        (
            "plan Rest --model llama-2-7",
            1,
            "did you mean \"llama-2-7b\"",
        ),
        (
            "plan Rest --model some/model",
            1,
            "models--some--model, and HF_HUB_OFFLINE is set",
        ),
        (
            "plan Rest --model . --method zero-shot",
            1,
            "need a BERT model",
        ),
        ("sample --prompt-file absent.txt", 1, "absent.txt"),
        (
            "sample --prompt-file prompt.txt --model . --max-tokens 9000",
            1,
            "context of 8192",
        ),
        (
            "sample --prompt-file prompt.txt --model . --grammar a)|(b",
            1,
            "not a valid regular expression",
        ),
        ("report .", 1, "not a run folder"),
    ] {
        refused(place.path(), line, code, message);
    }
}

#[test]
fn a_damaged_model_is_refused_with_the_cause() {
    let check = |model: TempDir, damage: &dyn Fn(&Path), message| {
        damage(model.path());
        refused(model.path(), "bench --model .", 1, message);
    };
    let weights = fs::read(tiny().path().join("model.safetensors")).unwrap();
    for (file, content, message) in [
        (
            "model.safetensors",
            &weights[..weights.len() - 1],
            "cut off at",
        ),
        ("model.safetensors", &weights[..100], "cut off at 100 bytes"),
        ("model.safetensors", b"", "cut off at 0 bytes"),
        (
            "model.safetensors",
            b"version https://git-lfs",
            "Git LFS pointer",
        ),
        (
            "model.safetensors",
            b"<html>not found</html>",
            "not a safetensors file",
        ),
        (
            "model.safetensors.index.json",
            br#"{"weight_map": {"a": "two.safetensors"}}"#,
            "two.safetensors is missing",
        ),
        (
            "config.json",
            b"{\"model_type\": ",
            "config.json is not the expected JSON",
        ),
        (
            "tokenizer.json",
            b"{",
            "tokenizer.json is not a valid tokenizer",
        ),
    ] {
        check(
            tiny(),
            &|folder| fs::write(folder.join(file), content).unwrap(),
            message,
        );
    }
    check(
        tiny(),
        &|folder| {
            fs::rename(
                folder.join("model.safetensors"),
                folder.join("pytorch_model.bin"),
            )
            .unwrap()
        },
        ".bin weights",
    );
    for (change, message) in [
        (json!({ "model_type": "gpt2" }), "\"gpt2\" is not supported"),
        (
            json!({ "rope_scaling": { "type": "yarn" } }),
            "\"yarn\" is not supported",
        ),
        (
            json!({ "intermediate_size": 64 }),
            "has shape [96, 48], but the config says [64, 48]",
        ),
        (
            json!({ "num_hidden_layers": 3 }),
            "no tensor model.layers.2",
        ),
        (json!({ "num_key_value_heads": 0 }), "every size"),
    ] {
        check(tiny_with(DType::BF16, change), &|_| {}, message);
    }
}

#[test]
fn a_cached_sharded_snapshot_loads_offline_like_the_single_file() {
    let place = workplace();
    let repo = place.path().join("cache/models--some--model");
    let snapshot = repo.join("snapshots/abc");
    fs::create_dir_all(&snapshot).unwrap();
    fs::create_dir(repo.join("refs")).unwrap();
    fs::write(repo.join("refs/main"), "abc\n").unwrap();
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        fs::copy(place.path().join(file), snapshot.join(file)).unwrap();
    }
    let tensors =
        candle_core::safetensors::load(place.path().join("model.safetensors"), &Device::Cpu)
            .unwrap();
    let shard = |name: &String| {
        if name.contains("k_proj") {
            "one.safetensors"
        } else {
            "two.safetensors"
        }
    };
    let index: HashMap<_, _> = tensors.keys().map(|name| (name, shard(name))).collect();
    write_json(
        &snapshot.join("model.safetensors.index.json"),
        &json!({ "weight_map": index }),
    );
    for file in ["one.safetensors", "two.safetensors"] {
        let part: HashMap<_, _> = tensors
            .clone()
            .into_iter()
            .filter(|(name, _)| shard(name) == file)
            .collect();
        candle_core::safetensors::save(&part, snapshot.join(file)).unwrap();
    }
    let score = |model| {
        json(
            place.path(),
            &format!("score --prompt-file prompt.txt --choice s --model {model}"),
        )
    };
    assert_eq!(score("some/model"), score("."));
    fs::remove_dir_all(repo.join("refs")).unwrap();
    assert_eq!(
        score("some/model"),
        score("."),
        "the only snapshot needs no ref"
    );
    let listed = json(place.path(), "models")["models"].take();
    assert_eq!(
        listed.as_array().unwrap().last().unwrap(),
        &json!({ "name": "some/model", "repo": "some/model", "cached": true })
    );
    assert_eq!(listed[0]["cached"], false);
    fs::rename(&snapshot, place.path().join("llama-2-7b")).unwrap();
    assert_eq!(
        score("llama-2-7b"),
        score("."),
        "a model folder wins over the preset"
    );
    fs::create_dir(&snapshot).unwrap();
    refused(
        place.path(),
        "bench --model some/model",
        1,
        "abc/config.json is missing",
    );
}
