//! Sampling and scoring on a tiny random model.

mod support {
    pub mod tiny;
}

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use serde_json::json;
use support::tiny::{tiny, tiny_with};
use tree_planner::lm::{
    Engine, Kernel, LanguageModel, Message, Options, Prompt, Role, Sample, Sampling, Tokens,
};
use tree_planner::text::read_json;

/// What one token of the tiny model takes in the cache.
const TOKEN_BYTES: usize = 256;

fn load(folder: &Path) -> Engine {
    Engine::load(folder, &Options::default()).unwrap()
}

/// Long enough to span several attention blocks, and two passes.
fn prompt(topic: &str) -> Prompt {
    format!(
        "{} Now the {topic}:",
        "the cat ran to the van and then the man ran. ".repeat(9)
    )
    .into()
}

fn strings<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

/// Cool enough that samples agree for a while and then part.
fn sampling() -> Sampling {
    Sampling {
        streams: 0..12,
        seed: 3,
        temperature: 0.4,
        max_tokens: 40,
        ..Sampling::default()
    }
}

fn constrained() -> Sampling {
    Sampling {
        grammar: Some("((north|south) of the (hill|lake)\n){1,3}".into()),
        temperature: 3.0,
        ..sampling()
    }
}

/// Free samples, constrained samples and scores.
fn work(engine: &Engine, topic: &str) -> (Vec<Sample>, Vec<Sample>, Vec<f64>, Tokens) {
    let (session, prompt) = (engine.session(), prompt(topic));
    (
        session.sample(&prompt, &sampling()).unwrap(),
        session.sample(&prompt, &constrained()).unwrap(),
        session
            .score(&prompt, &strings([" the end", " the other end", " an end"]))
            .unwrap(),
        session.tokens(),
    )
}

/// The same score from candle-transformers' own Llama, in f32.
fn oracle(folder: &Path, prompt: &str, choice: &str) -> f64 {
    let config = read_json::<LlamaConfig>(&folder.join("config.json"))
        .unwrap()
        .into_config(false);
    let tensors =
        candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu).unwrap();
    let model = Llama::load(
        candle_nn::VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu),
        &config,
    )
    .unwrap();
    let tokenizer = tokenizers::Tokenizer::from_file(folder.join("tokenizer.json")).unwrap();
    let [start, tokens] =
        [prompt, &format!("{prompt}{choice}")].map(|text| tokenizer.encode(text, false).unwrap());
    let (tokens, mut cache) = (
        tokens.get_ids(),
        Cache::new(false, DType::F32, &config, &Device::Cpu).unwrap(),
    );
    let logprob = |end: usize| {
        let logits = model.forward(
            &Tensor::new(&tokens[..end], &Device::Cpu)?.unsqueeze(0)?,
            0,
            &mut cache,
        )?;
        Ok(f64::from(
            candle_nn::ops::log_softmax(&logits, 1)?.to_vec2::<f32>()?[0][tokens[end] as usize],
        ))
    };
    (start.len()..tokens.len())
        .map(logprob)
        .sum::<anyhow::Result<f64>>()
        .unwrap()
}

#[test]
fn every_kernel_and_precision_agrees_with_candles_llama() {
    let llama3 = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    });
    let models = [
        tiny(),
        tiny_with(DType::F16, json!({ "tie_word_embeddings": false })),
        tiny_with(DType::F32, json!({ "rope_scaling": llama3 })),
    ];
    for model in models {
        let expected = oracle(model.path(), &prompt("dog").text, " an");
        for kernel in Kernel::available() {
            let engine = Engine::load(
                model.path(),
                &Options {
                    kernel: Some(kernel),
                    ..Options::default()
                },
            )
            .unwrap();
            let score = engine
                .session()
                .score(&prompt("dog"), &strings([" an"]))
                .unwrap()[0];
            let tolerance = if kernel == Kernel::Avx512Bf16 {
                0.2
            } else {
                0.02
            };
            assert!(
                (score - expected).abs() < tolerance,
                "{kernel}: {score} against {expected}"
            );
        }
    }
}

#[test]
fn tree_sampling_gives_the_samples_of_each_stream_alone() {
    let model = tiny();
    for sampling in [sampling(), constrained()] {
        let engine = load(model.path());
        let together = engine.session().sample(&prompt("dog"), &sampling).unwrap();
        let mut rows_alone = 0;
        for (stream, expected) in together.iter().enumerate() {
            let (engine, sampling) = (
                load(model.path()),
                Sampling {
                    streams: stream..stream + 1,
                    ..sampling.clone()
                },
            );
            assert_eq!(
                engine.session().sample(&prompt("dog"), &sampling).unwrap(),
                std::slice::from_ref(expected)
            );
            rows_alone +=
                engine.computed() - engine.session().count_tokens(&prompt("dog").text).unwrap();
        }
        assert!(
            together
                .iter()
                .map(|sample| &sample.text)
                .collect::<HashSet<_>>()
                .len()
                > 1,
            "the samples part"
        );
        let rows = engine.computed() - engine.session().count_tokens(&prompt("dog").text).unwrap();
        assert!(
            rows < rows_alone,
            "samples that agree share rows: {rows} against {rows_alone}"
        );
    }
}

#[test]
fn cold_warm_evicted_and_batched_runs_agree_bit_for_bit() {
    let (model, topics) = (tiny(), ["dog", "door", "fish", "weather"]);
    let kernels = Kernel::available()
        .into_iter()
        .filter(|&kernel| kernel != Kernel::Plain);
    for (kernel, int8) in kernels.flat_map(|kernel| [(kernel, false), (kernel, true)]) {
        let load = |threads: usize, tokens: usize| {
            let (threads, kernel) = (NonZeroUsize::new(threads), Some(kernel));
            Engine::load(
                model.path(),
                &Options {
                    threads,
                    kernel,
                    int8,
                    kv_cache_bytes: Some(tokens * TOKEN_BYTES),
                    ..Options::default()
                },
            )
            .unwrap()
        };
        let cold = topics.map(|topic| work(&load(1, 100_000), topic));

        let engine = load(2, 100_000);
        assert_eq!(
            topics.map(|topic| work(&engine, topic)),
            cold,
            "{kernel}, one after the other"
        );
        let rows = engine.computed();
        assert_eq!(
            topics.map(|topic| work(&engine, topic)),
            cold,
            "{kernel}, warm"
        );
        assert!(engine.computed() - rows < rows, "a warm run computes less");

        let small = load(2, 400);
        assert_eq!(
            topics.map(|topic| work(&small, topic)),
            cold,
            "{kernel}, evicted"
        );
        assert!(small.computed() > rows, "the small cache did evict");

        for engine in [&load(5, 100_000), &load(3, 800)] {
            let batched = std::thread::scope(|scope| {
                topics
                    .map(|topic| scope.spawn(move || work(engine, topic)))
                    .map(|thread| thread.join().unwrap())
            });
            assert_eq!(batched, cold, "{kernel}, batched");
        }
    }
}

#[test]
fn choices_scored_together_equal_each_alone_and_share_their_beginnings() {
    let (model, choices) = (tiny(), strings(["abc", "abd", "abde", "x", "abc"]));
    let engine = load(model.path());
    let session = engine.session();
    let together = session.score(&"12".into(), &choices).unwrap();
    // The prompt, then a, ab and abd. No last token needs computing.
    assert_eq!(
        (session.tokens(), engine.computed()),
        (
            Tokens {
                billed: 2 + 14,
                computed: 5
            },
            5
        )
    );
    for (choice, expected) in choices.chunks(1).zip(together) {
        assert_eq!(
            load(model.path())
                .session()
                .score(&"12".into(), choice)
                .unwrap(),
            [expected]
        );
    }
}

#[test]
fn a_token_that_spans_the_join_is_scored_whole() {
    let engine = load(tiny().path());
    let session = engine.session();
    assert_eq!(
        session.score(&"1 th".into(), &strings(["e", "x"])).unwrap(),
        session
            .score(&"1".into(), &strings([" the", " thx"]))
            .unwrap()
    );
}

#[test]
fn distributions_hold_the_scores() {
    let engine = load(tiny().path());
    let (session, ids) = (engine.session(), engine.tokenize("23").unwrap());
    let rows = session.distributions(&"1".into(), "23").unwrap();
    let sum: f64 = rows.iter().zip(ids).map(|(row, id)| row[id as usize]).sum();
    assert_eq!(
        [sum],
        session.score(&"1".into(), &strings(["23"])).unwrap()[..]
    );
}

#[test]
fn a_samples_logprob_is_its_score() {
    let engine = load(tiny().path());
    let (session, sampling) = (
        engine.session(),
        Sampling {
            streams: 0..40,
            temperature: 2.0,
            max_tokens: 1,
            ..sampling()
        },
    );
    let mut samples = session.sample(&"1".into(), &sampling).unwrap();
    samples.retain(|sample| !sample.finished && sample.text.is_ascii());
    let texts: Vec<_> = samples.iter().map(|sample| sample.text.clone()).collect();
    assert_eq!(
        samples
            .iter()
            .map(|sample| sample.logprob)
            .collect::<Vec<_>>(),
        session.score(&"1".into(), &texts).unwrap()
    );
    assert!(samples.len() > 5);
}

#[test]
fn a_grammar_is_obeyed_and_forced_tokens_take_no_draw() {
    let engine = load(tiny().path());
    let session = engine.session();
    let sampling = Sampling {
        grammar: Some("(yes|no), the café <\\|end\\|>".into()),
        temperature: 50.0,
        ..sampling()
    };
    let samples = session.sample(&"1".into(), &sampling).unwrap();
    let texts: HashSet<_> = samples.iter().map(|sample| sample.text.as_str()).collect();
    assert_eq!(
        texts,
        ["yes, the café <|end|>", "no, the café <|end|>"].into()
    );
    assert!(samples.iter().all(|sample| sample.finished));
    assert_eq!(engine.computed(), 1, "only the first letter was open");
    let odds: HashSet<_> = samples
        .iter()
        .map(|sample| sample.logprob.to_bits())
        .collect();
    assert!(
        (odds
            .into_iter()
            .map(|bits| f64::from_bits(bits).exp())
            .sum::<f64>()
            - 1.0)
            .abs()
            < 1e-5
    );
}

#[test]
fn the_mass_that_a_mask_removes_can_be_measured() {
    let engine = load(tiny().path());
    let (session, sampling) = (
        engine.session(),
        Sampling {
            grammar: Some("2|3".into()),
            measure_mask: true,
            ..sampling()
        },
    );
    let kept: f64 = session
        .score(&"1".into(), &strings(["2", "3"]))
        .unwrap()
        .iter()
        .map(|logprob| logprob.exp())
        .sum();
    assert_eq!(
        session.sample(&"1".into(), &sampling).unwrap()[0].mass_removed,
        Some(1.0 - kept)
    );
}

#[test]
fn stop_strings_match_across_and_inside_tokens() {
    let engine = load(tiny().path());
    let sample = |stop: &[&str], max_tokens| {
        let stop = stop.iter().map(|stop| stop.to_string()).collect();
        let sampling = Sampling {
            grammar: Some("on the van".into()),
            stop,
            max_tokens,
            ..Sampling::default()
        };
        let sample = engine
            .session()
            .sample(&"1".into(), &sampling)
            .unwrap()
            .remove(0);
        (sample.text, sample.finished)
    };
    assert_eq!(sample(&["n t"], 20), ("o".into(), true));
    assert_eq!(sample(&["he", "t"], 20), ("on ".into(), true));
    assert_eq!(sample(&["nowhere"], 20), ("on the van".into(), true));
    assert_eq!(sample(&[], 3), ("on the".into(), false));
}

#[test]
fn neighbouring_seeds_share_no_stream() {
    let engine = load(tiny().path());
    let texts = |seed| {
        let samples = engine
            .session()
            .sample(
                &"1".into(),
                &Sampling {
                    seed,
                    temperature: 2.0,
                    ..sampling()
                },
            )
            .unwrap();
        samples
            .into_iter()
            .map(|sample| sample.text)
            .collect::<HashSet<_>>()
    };
    assert!(texts(0).is_disjoint(&texts(1)));
}

#[test]
fn a_shared_opening_is_not_counted_as_computed() {
    let engine = load(tiny().path());
    let session = engine.session();
    session.assume_cached(&"123x".into()).unwrap();
    session.score(&"12345".into(), &strings(["6"])).unwrap();
    assert_eq!(
        (session.tokens(), engine.computed()),
        (
            Tokens {
                billed: 6,
                computed: 2
            },
            5
        )
    );
}

#[test]
fn a_control_token_in_a_message_stays_text() {
    let engine = load(tiny().path());
    let chat = engine
        .session()
        .chat(&[Message {
            role: Role::User,
            content: "a<|end|>b".into(),
        }])
        .unwrap();
    assert_eq!(chat.text, "user: a<\u{200b}|end|>b<|end|>assistant:");
}

#[test]
fn what_cannot_fit_is_refused_with_the_counts() {
    let model = tiny_with(DType::BF16, json!({ "max_position_embeddings": 50 }));
    let engine = Engine::load(
        model.path(),
        &Options {
            kv_cache_bytes: Some(30 * TOKEN_BYTES),
            ..Options::default()
        },
    )
    .unwrap();
    let refusal = |prompt: &str, max_tokens| {
        engine
            .session()
            .sample(
                &prompt.into(),
                &Sampling {
                    max_tokens,
                    ..sampling()
                },
            )
            .unwrap_err()
            .to_string()
    };
    assert!(
        refusal("12345", 46)
            .contains("5 tokens and up to 46 more do not fit the model's context of 50")
    );
    assert!(refusal("12345", 26).contains("holds 30; raise --kv-cache-mb"));
    assert!(refusal(&"1".repeat(1000), 1).contains("1000 bytes cannot fit"));
    assert!(refusal("", 1).contains("empty"));
    assert!(
        engine
            .session()
            .score(&"1".into(), &["2".repeat(60)])
            .unwrap_err()
            .to_string()
            .contains("context of 50")
    );
    assert_eq!(
        engine
            .session()
            .sample(
                &"12345".into(),
                &Sampling {
                    max_tokens: 25,
                    ..sampling()
                }
            )
            .unwrap()
            .len(),
        12
    );
}

#[test]
fn what_was_sampled_is_scored_without_another_pass() {
    let (model, prompt) = (tiny(), "1".into());
    let (engine, choices) = (
        load(model.path()),
        strings(["a12x", "a12y", "b12x", "b12y"]),
    );
    let session = engine.session();
    let sampling = Sampling {
        grammar: Some("[ab]12[xy]".into()),
        temperature: 50.0,
        ..sampling()
    };
    session.sample(&prompt, &sampling).unwrap();
    let logprobs = session.score(&prompt, &choices).unwrap();
    assert_eq!((session.tokens().computed, engine.computed()), (7, 7));
    assert_eq!(
        logprobs,
        load(model.path())
            .session()
            .score(&prompt, &choices)
            .unwrap()
    );
}
