//! Loading a model, and what all its sessions share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::chat::Chat;
use super::decoder::Decoder;
use super::files::{self, Config, ModelFiles};
use super::grammar::Grammars;
use super::kv_tree::KvTree;
use super::memo::Memo;
use super::ops::{Device, Gpu, Kernel, Ops, Slot, check_for};
use super::passes::Model;
use super::scheduler::Scheduler;
use super::tokenizer::Tokenizer;
use super::workspace::Workspace;
use super::{Prompt, Token};

#[derive(Clone, Debug)]
pub struct Options {
    pub device: Device,
    /// `None` uses every core.
    pub threads: Option<NonZeroUsize>,
    /// `None` takes the fastest that the device has.
    pub kernel: Option<Kernel>,
    /// The KV cache's budget. On the CPU, memory is taken as it fills; then the least recently used tokens make room.
    pub kv_cache_bytes: usize,
    /// Rounds weights in floating point to bytes as they load, which is faster and less exact.
    pub int8: bool,
    /// A Jinja template in place of the model's own; see [`chat_template`](super::chat_template).
    pub chat_template: Option<String>,
    /// Answers a repeated request from memory. Its session is still charged the tokens and the time of the first.
    pub memo: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: Device::Auto,
            threads: None,
            kernel: None,
            kv_cache_bytes: 4096 << 20,
            int8: false,
            chat_template: None,
            memo: false,
        }
    }
}

/// A loaded model. Planners use it through a [`Session`](super::Session).
pub struct Engine {
    pub(super) tokenizer: Arc<Tokenizer>,
    pub(super) chat: Chat,
    pub(super) grammars: Grammars,
    pub(super) scheduler: Scheduler,
    /// The tokens that the KV cache holds.
    pub(super) capacity: usize,
    /// The rows that have gone through the model, and their time.
    work: Mutex<(usize, Duration)>,
    pub(super) memo: Option<Memo>,
    context: usize,
    path: PathBuf,
    int8: bool,
    pub(super) ops: Ops,
    /// What the GPU had free before the model loaded.
    pub(super) free_before: Option<usize>,
    threads: usize,
}

impl Engine {
    /// Loads a model folder or a GGUF file; see [`Source`](super::Source) for presets and hub ids.
    pub fn load(path: &Path, options: &Options) -> Result<Self> {
        Self::load_with(Ops::on(options.device, options.kernel)?, path, options)
    }

    fn load_with(ops: Ops, path: &Path, options: &Options) -> Result<Self> {
        let (files, free_before) = (ModelFiles::open(path)?, ops.free_device_bytes()?);
        let (config, checkpoint) = (files.config()?, files.checkpoint()?);
        ops.gpu()
            .map(|_| Gpu::attention(config.heads.dim))
            .transpose()?;
        let kv_cache_bytes = options.kv_cache_bytes.min(memory_left(
            ops,
            &config,
            checkpoint.bytes(ops, options.int8)?,
        )?);
        let threads = options.threads.map_or(0, NonZeroUsize::get);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .context("cannot start the threads")?;
        let (capacity, context) = (
            (kv_cache_bytes / config.kv_bytes()).min(Slot::MAX as usize),
            config.context,
        );
        let (text, decoder) = pool.join(
            || {
                let vocabulary = files.vocabulary()?;
                anyhow::Ok((
                    Chat::new(&vocabulary, options.chat_template.clone())?,
                    Arc::new(Tokenizer::new(vocabulary, config.vocabulary)?),
                ))
            },
            || {
                let checks = check_for(ops, 0, options.int8 || checkpoint.is_quantized())?;
                if let Some(wrong) = checks.iter().find(|check| !check.ok) {
                    let (kernel, operation) = (ops.kernel(), &wrong.operation);
                    bail!(
                        "the {kernel} kernels give wrong results here ({operation}); {}",
                        ops.advice()
                    );
                }
                Decoder::load(ops, config.clone(), &checkpoint, options.int8, capacity)
            },
        );
        let (chat, tokenizer) = text?;
        let model = Model {
            ops,
            decoder: decoder?,
            tree: KvTree::new(capacity),
            known_tokens: tokenizer.len(),
            states: Default::default(),
        };
        Ok(Self {
            chat,
            grammars: Grammars::new(tokenizer.clone()),
            tokenizer,
            threads: pool.current_num_threads(),
            scheduler: Scheduler::start(model, pool)?,
            capacity,
            work: Mutex::default(),
            memo: options.memo.then(Memo::default),
            context,
            path: path.into(),
            int8: options.int8,
            ops,
            free_before,
        })
    }

    pub fn kernel(&self) -> Kernel {
        self.ops.kernel()
    }

    /// `cpu`, or the GPU's number and name.
    pub fn device(&self) -> &'static str {
        self.ops.device_name()
    }

    /// Whether the weights are made up, so that only times mean anything.
    pub fn is_random(&self) -> bool {
        files::Random::shape(&self.path).is_some()
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The rows that have really gone through the model, for all sessions.
    pub fn computed(&self) -> usize {
        self.work().0
    }

    pub(super) fn work(&self) -> MutexGuard<'_, (usize, Duration)> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The tokens of a raw prompt, with BOS if the model uses one.
    pub fn tokenize(&self, text: &str) -> Result<Vec<Token>> {
        self.tokenizer.encode(&text.into(), None)
    }

    /// SHA-256 of the model's files, which are read again for it.
    pub fn digest(&self) -> Result<String> {
        files::digest(&self.path)
    }

    pub fn is_int8(&self) -> bool {
        self.int8
    }

    /// `None` if the model has none and none was given. Chats are then written as plain text.
    pub fn chat_template(&self) -> Option<&str> {
        self.chat.template.as_deref()
    }

    /// A prompt's tokens. A text far past the context is refused first, as tokenizing takes 200 times its size.
    pub(super) fn encode(&self, prompt: &Prompt) -> Result<Vec<Token>> {
        let (bytes, context) = (prompt.text.len(), self.context);
        let fits = bytes <= context.saturating_mul(self.tokenizer.longest);
        ensure!(
            fits,
            "a prompt of {bytes} bytes cannot fit the model's context of {context} tokens; shorten it"
        );
        self.tokenizer.encode(prompt, None)
    }

    /// Refuses a call that could outgrow the context or the cache. Nothing is ever truncated.
    pub(super) fn admit(&self, prompt: usize, new: usize) -> Result<()> {
        let Self {
            context, capacity, ..
        } = *self;
        let (total, need) = (
            prompt.saturating_add(new),
            format!("a prompt of {prompt} tokens and up to {new} more"),
        );
        ensure!(
            prompt > 0,
            "the prompt is empty; the model needs at least one token to continue"
        );
        ensure!(
            total <= context,
            "{need} do not fit the model's context of {context}; shorten the prompt or ask for fewer"
        );
        ensure!(
            total <= capacity,
            "{need} do not fit the KV cache, which holds {capacity}; raise --kv-cache-mb or free some memory"
        );
        Ok(())
    }
}

/// The memory that the KV cache may take once the weights are loaded.
fn memory_left(ops: Ops, config: &Config, weights: usize) -> Result<usize> {
    /// For activations, logits and the tokenizer, or for the GPU's libraries and graphs.
    const RESERVE: usize = 400 << 20;
    let (available, needed) = match ops.free_device_bytes()? {
        Some(free) => (free, weights + RESERVE + Workspace::bytes(ops, config)),
        None => (host_memory()?, weights + RESERVE),
    };
    let ([has, needs], device) = (
        [available, needed].map(|bytes| bytes as f64 / 1e9),
        ops.device_name(),
    );
    ensure!(
        available > needed,
        "the model needs {needs:.1} GB of memory, but {has:.1} GB is available ({device}); try --quantize int8, a GGUF file or a smaller model"
    );
    Ok(available - needed)
}

fn host_memory() -> Result<usize> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory();
    // A container's page cache counts as used, but gives way.
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| {
        limits.total_memory.saturating_sub(limits.rss)
    });
    Ok(system.available_memory().min(limit) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lm::{LanguageModel, Sampling};

    /// The same bucket comes up more than twice, so it runs directly, is recorded, and is replayed on other rows.
    #[test]
    fn a_model_on_the_emulated_gpu_scores_and_samples_as_on_the_cpu() {
        let options = Options {
            kv_cache_bytes: 1 << 20,
            ..Options::default()
        };
        let [gpu, cpu] = [Ops::emulated_gpu(), Ops::new(Some(Kernel::Plain)).unwrap()].map(|ops| {
            let engine = Engine::load_with(ops, Path::new("random:tiny"), &options).unwrap();
            let (session, prompt) = (
                engine.session(),
                "Walk to the table, 0123456789. ".repeat(17),
            );
            let mut results = Vec::new();
            for choices in [
                ["12", "34"],
                ["567", "89"],
                ["3210", "32"],
                ["77", "888"],
                ["999", "444"],
                ["6543", "0"],
            ] {
                results.extend(
                    session
                        .score(&prompt.as_str().into(), &choices.map(String::from))
                        .unwrap(),
                );
            }
            let sampling = Sampling {
                temperature: 0.0,
                max_tokens: 4,
                grammar: Some("[a-c]{9}".into()),
                ..Sampling::default()
            };
            results.push(session.sample(&prompt.into(), &sampling).unwrap()[0].logprob);
            results
        });
        assert!(
            gpu.iter()
                .zip(&cpu)
                .all(|(gpu, cpu)| (gpu - cpu).abs() < 2e-3),
            "{gpu:?}\n{cpu:?}"
        );
    }

    #[test]
    fn a_model_that_does_not_fit_the_gpu_is_refused_with_the_numbers() {
        let refusal = Engine::load_with(
            Ops::emulated_gpu(),
            Path::new("random:llama-2-7b"),
            &Options::default(),
        )
        .err();
        assert!(
            refusal
                .unwrap()
                .to_string()
                .contains("needs 14.7 GB of memory, but 4.3 GB is available")
        );
    }
}
