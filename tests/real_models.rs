//! SmolLM2-135M and MiniLM against transformers. The first run downloads them (360 MB).
//! `reference/make_expected.py` made the expected values.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tree_planner::lm::{
    Bert, Embedder, Engine, LanguageModel, Message, Options, Role, Sample, Sampling, Source,
};
use tree_planner::planner::{Plan, grammar};
use tree_planner::world::virtualhome::{DEFAULT_HOUSE, Household, house};
use tree_planner::world::{Environment, Schema};

static EXPECTED: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("reference/expected.json")).unwrap());
static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    Engine::load(
        &fetch(Source::parse("smollm2-135m").unwrap()),
        &Options::default(),
    )
    .unwrap()
});

static BERT: LazyLock<Bert> = LazyLock::new(|| Bert::load(&fetch(Source::embedder())).unwrap());

fn fetch(source: Source) -> PathBuf {
    source.fetch(Arc::new(|_, _, _| {})).unwrap()
}

fn schema() -> Schema {
    Household::new(&house(DEFAULT_HOUSE).unwrap())
        .unwrap()
        .schema()
        .clone()
}

/// The largest difference from transformers in one token's log-probability.
fn worst_error(engine: &Engine, model: &str) -> f64 {
    let session = engine.session();
    let mut errors = Vec::new();
    for case in EXPECTED[model]["cases"].as_array().unwrap() {
        let prompt = case["prompt"].as_str().unwrap();
        assert_eq!(session.count_tokens(prompt).unwrap(), case["prompt_tokens"]);
        let tokens: Vec<(String, f64)> = serde_json::from_value(case["tokens"].clone()).unwrap();
        let prefixes: Vec<String> = (1..=tokens.len())
            .map(|end| tokens[..end].iter().map(|token| &*token.0).collect())
            .collect();
        let sums = session.score(&prompt.into(), &prefixes).unwrap();
        let steps = sums
            .iter()
            .zip([0.0].iter().chain(&sums))
            .map(|(sum, before)| sum - before);
        let worst = steps
            .zip(&tokens)
            .map(|(logprob, token)| (logprob - token.1).abs())
            .max_by(f64::total_cmp)
            .unwrap();
        println!(
            "{} tokens of context: off by at most {worst:.4}",
            case["prompt_tokens"]
        );
        errors.push(worst);
    }
    errors.into_iter().max_by(f64::total_cmp).unwrap()
}

fn chats(engine: &Engine) -> Value {
    let turns = [
        (Role::System, "Answer briefly."),
        (Role::User, "Where does milk belong?"),
        (Role::Assistant, "In the fridge."),
        (Role::User, "And bread?"),
    ];
    let turns = turns.map(|(role, content)| Message {
        role,
        content: content.into(),
    });
    let text = |turns| engine.session().chat(turns).unwrap().text;
    json!([text(&turns[1..2]), text(&turns)])
}

#[test]
fn logprobs_agree_with_transformers_token_by_token() {
    assert!(worst_error(&ENGINE, "smollm2-135m") < 0.1);
}

#[test]
fn the_chat_template_renders_as_in_transformers() {
    assert_eq!(chats(&ENGINE), EXPECTED["smollm2-135m"]["chats"]);
}

#[test]
#[ignore = "downloads 6 GB"]
fn smollm3_agrees_with_transformers() {
    let folder = fetch(Source::parse("smollm3-3b").unwrap());
    for (int8, tolerance) in [(false, 0.1), (true, 0.5)] {
        let options = Options {
            int8,
            ..Options::default()
        };
        let engine = Engine::load(&folder, &options).unwrap();
        assert_eq!(chats(&engine), EXPECTED["smollm3-3b"]["chats"]);
        assert!(worst_error(&engine, "smollm3-3b") < tolerance);
    }
}

#[test]
fn forced_text_is_split_as_the_tokenizer_splits_it() {
    let session = ENGINE.session();
    let grammar =
        Some(r"(\[PutBack\] <remote_control> \([12]\) <coffee_table> \([12]\)\n){2}\[End\]".into());
    for sample in session
        .sample(
            &"Steps:\n".into(),
            &Sampling {
                streams: 0..4,
                grammar,
                ..Sampling::default()
            },
        )
        .unwrap()
    {
        assert_eq!(
            sample.tokens,
            session.count_tokens(&sample.text).unwrap(),
            "{}",
            sample.text
        );
    }
}

#[test]
fn plans_under_the_grammar_parse() {
    let (session, schema) = (ENGINE.session(), schema());
    let prompt =
        "Task: Sit down\n[Walk] <chair> (1)\n[Sit] <chair> (1)\n[End]\n\nTask: Open the fridge\n";
    let sampling = Sampling {
        streams: 0..8,
        max_tokens: 60,
        grammar: Some(grammar(&schema)),
        ..Sampling::default()
    };
    for sample in session.sample(&prompt.into(), &sampling).unwrap() {
        assert_eq!(sample.finished, sample.text.ends_with("\n[End]"));
        let lines = sample.text.matches('\n').count();
        assert_eq!(
            Plan::read(sample, &schema, None).unwrap().0.steps.len(),
            lines
        );
    }
}

#[test]
fn bert_agrees_with_transformers_and_repairs_names() {
    let (first, second, expected): (String, String, f32) =
        serde_json::from_value(EXPECTED["similarity"].clone()).unwrap();
    let vectors = BERT.embed(&[first, second]).unwrap();
    assert!(
        (vectors[0]
            .iter()
            .zip(&vectors[1])
            .map(|(a, b)| a * b)
            .sum::<f32>()
            - expected)
            .abs()
            < 1e-3
    );

    let schema = Schema {
        objects: ["couch", "fridge", "television", "trashcan"]
            .map(String::from)
            .into(),
        ..schema()
    };
    let text = "[Walk] <sofa> (1)\n[PutIn] <tv> (1) <garbage can> (2)".into();
    let (plan, _) = Plan::read(
        Sample {
            text,
            finished: true,
            ..Sample::default()
        },
        &schema,
        Some(&*BERT),
    )
    .unwrap();
    assert_eq!(
        plan.steps,
        [
            "[Walk] <couch> (1)",
            "[PutIn] <television> (1) <trashcan> (1)"
        ]
    );
}

#[test]
fn pulled_models_serve_a_run_with_no_network() {
    // These fill the cache, so that two tests do not download at once.
    LazyLock::force(&ENGINE);
    LazyLock::force(&BERT);
    let (disk, binary) = (tempfile::tempdir().unwrap(), || {
        Command::new(env!("CARGO_BIN_EXE_tree-planner"))
    });
    assert!(
        binary()
            .args(["models", "pull", "smollm2-135m", "--to"])
            .arg(disk.path())
            .status()
            .unwrap()
            .success()
    );
    let plan = "plan Rest --model smollm2-135m -n 2 --max-tokens 1".split(' ');
    assert!(
        binary()
            .env("HF_HUB_CACHE", disk.path())
            .env("HF_HUB_OFFLINE", "1")
            .args(plan)
            .status()
            .unwrap()
            .success()
    );
}
