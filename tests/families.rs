//! Each family of models against transformers, as a folder and as a GGUF file.
//! `reference/make_families.py` made the expected values.

mod support {
    pub mod gguf;
    pub mod tiny;
}

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use candle_core::quantized::{GgmlDType, gguf_file};
use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};
use support::tiny::{tiny, write_json, write_model};
use tempfile::TempDir;
use tree_planner::lm::{
    Engine, Kernel, LanguageModel, Message, Options, Role, Sampling, chat_template,
};
use tree_planner::text::read_json;

static EXPECTED: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("reference/families.json")).unwrap());

fn folder(name: &str, dtype: DType) -> TempDir {
    let family = &EXPECTED["families"][name];
    write_model(
        &family["config"],
        serde_json::from_value(family["shapes"].clone()).unwrap(),
        dtype,
    )
}

fn gguf(folder: &Path, dtype: GgmlDType, extra: &[(&str, Tensor)]) -> PathBuf {
    use gguf_file::Value::{Array, I32, String as Text, U32};
    let tokenizer: Value = read_json(&folder.join("tokenizer.json")).unwrap();
    let mut pieces: Vec<_> = tokenizer["model"]["vocab"]
        .as_object()
        .unwrap()
        .iter()
        .collect();
    pieces.sort_by_key(|(_, id)| id.as_u64());
    let merges: Vec<[String; 2]> =
        serde_json::from_value(tokenizer["model"]["merges"].clone()).unwrap();
    let metadata = [
        ("model", Text("gpt2".into())),
        ("pre", Text("gpt-2".into())),
        (
            "tokens",
            Array(
                pieces
                    .iter()
                    .map(|(piece, _)| Text(piece.to_string()))
                    .collect(),
            ),
        ),
        (
            "token_type",
            Array(
                pieces
                    .iter()
                    .map(|(_, id)| I32(if **id == 0 { 3 } else { 1 }))
                    .collect(),
            ),
        ),
        (
            "merges",
            Array(merges.iter().map(|pair| Text(pair.join(" "))).collect()),
        ),
        ("eos_token_id", U32(0)),
    ];
    let metadata =
        HashMap::from(metadata.map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)));
    support::gguf::convert(folder, dtype, metadata, extra)
}

fn score(path: &Path, options: &Options) -> f64 {
    let [prompt, choice] =
        ["prompt", "choice"].map(|key| EXPECTED[key].as_str().unwrap().to_owned());
    Engine::load(path, options)
        .unwrap()
        .session()
        .score(&prompt.into(), &[choice])
        .unwrap()[0]
}

#[track_caller]
fn agrees(name: &str, path: &Path) {
    let expected = EXPECTED["families"][name]["logprob"].as_f64().unwrap();
    for kernel in Kernel::available() {
        let score = score(
            path,
            &Options {
                kernel: Some(kernel),
                ..Options::default()
            },
        );
        let tolerance = if kernel == Kernel::Avx512Bf16 {
            0.2
        } else {
            0.02
        };
        assert!(
            (score - expected).abs() < tolerance,
            "{name}, {kernel}: {score} against {expected}"
        );
    }
}

#[test]
fn every_family_agrees_with_transformers() {
    for (name, dtype) in EXPECTED["families"]
        .as_object()
        .unwrap()
        .keys()
        .zip([DType::BF16, DType::F16, DType::F32].iter().cycle())
    {
        agrees(name, folder(name, *dtype).path());
    }
}

#[test]
fn gguf_files_agree_with_transformers() {
    for (name, dtype) in [
        ("llama-2", GgmlDType::F16),
        ("qwen2.5", GgmlDType::BF16),
        ("qwen3", GgmlDType::F32),
        ("smollm3", GgmlDType::F16),
    ] {
        agrees(name, &gguf(folder(name, DType::F32).path(), dtype, &[]));
    }
    // Over 64 positions, the first wave turns more than four times, the second 1.975 times and the others not once.
    let second = 1.0 / (0.325 + (1.0 - 0.325) / 8.0);
    let factors = Tensor::new(
        &[1.0_f32, second, 8.0, 8.0, 8.0, 8.0, 8.0, 8.0],
        &Device::Cpu,
    )
    .unwrap();
    agrees(
        "llama-3",
        &gguf(
            folder("llama-3", DType::F32).path(),
            GgmlDType::F16,
            &[("rope_freqs.weight", factors)],
        ),
    );
}

#[test]
fn quantized_weights_score_as_candle_decodes_them() {
    let model = folder("llama-2", DType::BF16);
    let files =
        [GgmlDType::Q8_0, GgmlDType::Q4_0].map(|dtype| (gguf(model.path(), dtype, &[]), false));
    for (path, int8) in files.into_iter().chain([(model.path().into(), true)]) {
        let [fast, plain] = [None, Some(Kernel::Plain)].map(|kernel| {
            score(
                &path,
                &Options {
                    kernel,
                    int8,
                    ..Options::default()
                },
            )
        });
        // The kernels round the activations too, which a random model feels much more than a trained one.
        assert!(
            (fast - plain).abs() < 0.5,
            "{}: {fast} against {plain}",
            path.display()
        );
        assert_ne!(fast, score(model.path(), &Options::default()));
    }
}

#[test]
fn a_damaged_or_unsupported_gguf_file_is_refused_with_the_cause() {
    let model = folder("llama-2", DType::F32);
    let refusal = |path: &Path| {
        format!(
            "{:#}",
            Engine::load(path, &Options::default()).err().unwrap()
        )
    };
    let path = gguf(model.path(), GgmlDType::Q8_0, &[]);
    let bytes = fs::read(&path).unwrap();
    for (content, message) in [
        (&bytes[..bytes.len() - 40], "cut off at"),
        (&bytes[..500], "header is cut off"),
        (&bytes[4..], "not a GGUF file"),
    ] {
        fs::write(&path, content).unwrap();
        assert!(refusal(&path).contains(message), "{}", refusal(&path));
    }
    let bias = (
        "blk.0.ffn_up.bias",
        Tensor::zeros(96, DType::F32, &Device::Cpu).unwrap(),
    );
    assert!(
        refusal(&gguf(model.path(), GgmlDType::F16, &[bias]))
            .contains("blk.0.ffn_up.bias is not part of a supported model")
    );
}

fn turns() -> Vec<Message> {
    let turns = [
        (Role::System, "S"),
        (Role::User, "U"),
        (Role::Assistant, "A"),
        (Role::User, "V"),
    ];
    turns
        .map(|(role, content)| Message {
            role,
            content: content.into(),
        })
        .into()
}

/// The tiny model with `<|end|>` as its BOS and EOS.
fn with_template(template: Option<&str>) -> Engine {
    let model = tiny();
    let settings = json!({ "bos_token": "<|end|>", "eos_token": { "content": "<|end|>" }, "add_bos_token": true });
    write_json(&model.path().join("tokenizer_config.json"), &settings);
    Engine::load(
        model.path(),
        &Options {
            chat_template: template.map(String::from),
            ..Options::default()
        },
    )
    .unwrap()
}

#[test]
fn chats_take_the_models_form() {
    let text = |template| {
        with_template(template)
            .session()
            .chat(&turns())
            .unwrap()
            .text
    };
    assert_eq!(text(None), "S\n\nU\nA\n\nV\n");
    let llama = chat_template("llama-2").unwrap();
    assert_eq!(
        text(Some(&llama)),
        "<|end|>[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST] A <|end|><|end|>[INST] V [/INST]"
    );
    let no_system = "{% for m in messages %}{{ raise_exception('no') if m.role == 'system' }}({{ m.content }}){% endfor %}";
    assert_eq!(text(Some(no_system)), "(S\n\nU)(A)(V)");
    let pythonic = "{{ messages[::-1][0].content.lower() }} {{ enable_thinking }} {{ strftime_now('%d %b %Y') }}";
    assert_eq!(text(Some(pythonic)).to_lowercase(), "v false 26 jul 2024");
    for marked in [
        "a\n  {% generation %}\nb\n  {% endgeneration %}\nc",
        "a\n{%generation%}b\n{%endgeneration%}c",
        "{{ 'a\n' }} {%-  generation  -%} b\n{%+ endgeneration -%} c",
    ] {
        assert_eq!(text(Some(marked)), "a\nb\nc");
    }
}

#[test]
fn bos_comes_once_and_only_where_it_belongs() {
    let billed = |template: Option<&str>| {
        let engine = with_template(template);
        let session = engine.session();
        session
            .score(&session.chat(&turns()[3..]).unwrap(), &["1".into()])
            .unwrap();
        session.tokens().billed
    };
    assert_eq!(
        [
            billed(Some("{{ bos_token }}V")),
            billed(Some("V")),
            billed(None)
        ],
        [3, 2, 4]
    );
    let engine = with_template(None);
    assert_eq!(
        [
            engine.tokenize("1").unwrap(),
            engine.tokenize("<|end|>1").unwrap()
        ],
        [[0, 17], [0, 17]]
    );
}

#[test]
fn a_reply_starts_with_the_space_that_the_template_writes() {
    let engine = with_template(Some(&chat_template("llama-2").unwrap()));
    let session = engine.session();
    let prompt = session.chat(&turns()).unwrap();
    let raw = session
        .score(&prompt.text.as_str().into(), &[" the".into()])
        .unwrap();
    assert_eq!(session.score(&prompt, &["the".into()]).unwrap(), raw);
    let sample = session
        .sample(
            &prompt,
            &Sampling {
                grammar: Some("the|the".into()),
                ..Sampling::default()
            },
        )
        .unwrap()
        .remove(0);
    assert_eq!((&*sample.text, sample.tokens), ("the", 1));
}
