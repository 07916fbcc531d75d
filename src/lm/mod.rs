//! Language models inside the process. Nothing here knows of households.
//!
//! An [`Engine`] owns the weights and the KV tree on a thread of its own. Each [`Session`] is a handle to it that
//! implements [`LanguageModel`] and keeps its own account of tokens.

mod bench;
mod chat;
mod check;
mod decoder;
mod embed;
mod engine;
mod files;
mod grammar;
mod kv_tree;
mod memo;
mod memory;
mod ops;
mod passes;
mod sample;
mod scheduler;
mod score;
mod session;
mod states;
mod tokenizer;
mod workspace;

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use bench::Timings;
pub use chat::chat_template;
pub use check::check;
pub use embed::Bert;
pub use engine::{Engine, Options};
pub use files::{Preset, Progress, Source, cache_folder, presets};
pub use ops::{Check, Device, Kernel, Ops};
pub use session::Session;

/// A token's id.
pub type Token = u32;

/// The most samples or choices of one call.
pub const MAX_SAMPLES: usize = 10_000;

/// All that a planner sees of a model.
pub trait LanguageModel: Send + Sync {
    /// One continuation of `prompt` for each random stream.
    fn sample(&self, prompt: &Prompt, sampling: &Sampling) -> Result<Vec<Sample>>;

    /// The log-probability of each choice as a continuation of `prompt`, summed over its tokens.
    fn score(&self, prompt: &Prompt, choices: &[String]) -> Result<Vec<f64>>;

    /// The prompt at which the model writes its next reply. If the last message is its own, it goes on with that.
    fn chat(&self, messages: &[Message]) -> Result<Prompt>;

    fn count_tokens(&self, text: &str) -> Result<usize>;

    /// The tokens used through this handle so far.
    fn tokens(&self) -> Tokens;

    /// The time that this handle's user has taken so far, without what the model spent on others meanwhile.
    fn clock(&self) -> Duration;
}

/// Texts as unit vectors that lie close together when the texts mean the same.
pub trait Embedder: Send + Sync {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>>;
}

/// Text for the model to continue. Raw text becomes one by `into`, and a chat by [`LanguageModel::chat`].
#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// A chat template writes BOS itself, if it wants one.
    is_chat: bool,
    /// Whether a reply starts with a space that is not part of it, as after LLaMA-2's `[/INST]`.
    spaced: bool,
    /// Whether it and its choices are taken as they are, with any control tokens that they spell.
    is_raw: bool,
    /// A chat's system text, wherever its template has put that.
    system: Option<String>,
}

impl<T: Into<String>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            is_chat: false,
            spaced: false,
            is_raw: true,
            system: None,
        }
    }
}

impl Prompt {
    /// A choice as it goes to the tokenizer.
    fn choice(&self, chat: &chat::Chat, text: &str) -> String {
        if self.is_raw {
            text.into()
        } else {
            chat.as_text(text)
        }
    }

    fn space(&self) -> &'static str {
        if self.spaced { " " } else { "" }
    }
}

#[derive(Clone, Debug)]
pub struct Sampling {
    /// A sample depends on the seed and its stream's number alone: `0..n` gives n samples.
    pub streams: Range<usize>,
    pub seed: u64,
    /// 0 takes the most likely token.
    pub temperature: f32,
    /// In (0, 1]; applied after the grammar and the temperature.
    pub top_p: f32,
    pub max_tokens: usize,
    /// A regular expression that a finished sample matches whole.
    pub grammar: Option<String>,
    /// A sample ends before the first of these that it writes.
    pub stop: Vec<String>,
    /// Fills in [`Sample::mass_removed`], at the cost of a second pass for each draw.
    pub measure_mask: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            streams: 0..1,
            seed: 0,
            temperature: 0.8,
            top_p: 0.95,
            max_tokens: 128,
            grammar: None,
            stop: Vec::new(),
            measure_mask: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub text: String,
    /// Summed over the drawn tokens, the one that ended the sample included, before temperature and top-p.
    /// Under a grammar each is taken among the allowed tokens, so forced ones add nothing.
    pub logprob: f64,
    pub tokens: usize,
    /// False if `max_tokens` cut it off.
    pub finished: bool,
    /// The largest share of the model's probability that the grammar ruled out at one of the draws.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mass_removed: Option<f64>,
    /// The terms of `logprob`, each with the byte of `text` at which its token starts.
    #[serde(skip)]
    pub draws: Vec<(usize, f64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// What an API without a cache would charge: each call's prompt once, and every sample or choice.
    pub billed: usize,
    /// The distinct tokens that went through the model.
    pub computed: usize,
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            billed: a.billed + b.billed,
            computed: a.computed + b.computed,
        })
    }
}

/// Log-probabilities as shares that sum to 1.
pub fn probabilities(logprobs: &[f64]) -> Vec<f64> {
    let peak = logprobs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = logprobs.iter().map(|logprob| (logprob - peak).exp()).sum();
    logprobs
        .iter()
        .map(|logprob| (logprob - peak).exp() / total)
        .collect()
}

fn shared_prefix(a: &[Token], b: &[Token]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
