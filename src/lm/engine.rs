//! Loading a model, and what all its sessions share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rayon::ThreadPool;

use super::chat::Chat;
use super::decoder::Decoder;
use super::files::{self, Config, ModelFiles};
use super::grammar::Grammars;
use super::kv_tree::KvTree;
use super::memo::Memo;
use super::memory;
use super::ops::{Device, Gpu, Kernel, Ops, Slot, check_for};
use super::passes::Model;
use super::scheduler::Scheduler;
use super::states::States;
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
    /// The KV cache's budget; past it, the least recently used tokens make room. The CPU takes memory as the cache
    /// fills, and a GPU all at once. `None` is 4 GiB on the CPU, and most of the free memory on a GPU.
    pub kv_cache_bytes: Option<usize>,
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
            kv_cache_bytes: None,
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
    /// For the passes on a CPU, and for grammars.
    pub(super) pool: Arc<ThreadPool>,
}

impl Engine {
    /// Loads a model folder or a GGUF file; see [`Source`](super::Source) for presets and hub ids.
    pub fn load(path: &Path, options: &Options) -> Result<Self> {
        Self::load_with(Ops::on(options.device, options.kernel)?, path, options)
    }

    pub(super) fn load_with(ops: Ops, path: &Path, options: &Options) -> Result<Self> {
        let files = ModelFiles::open(path)?;
        let free_before = ops.free_device_bytes()?;
        let config = files.config()?;
        let checkpoint = files.checkpoint()?;
        if ops.gpu().is_some() {
            Gpu::attention(config.heads.dim)?;
        }
        let left = memory_left(ops, &config, checkpoint.bytes(ops, options.int8)?)?;
        let capacity = capacity(ops, &config, left, options.kv_cache_bytes);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(options.threads.map_or(0, NonZeroUsize::get))
            .build()
            .context("cannot start the threads")?;
        let pool = Arc::new(pool);
        let (text, decoder) = pool.join(
            || {
                let vocabulary = files.vocabulary()?;
                let chat = Chat::new(&vocabulary, options.chat_template.clone())?;
                let tokenizer = Tokenizer::new(vocabulary, config.vocabulary)?;
                anyhow::Ok((chat, Arc::new(tokenizer)))
            },
            || {
                let checks = check_for(ops, 0, options.int8 || checkpoint.is_quantized())?;
                ops.trust(&checks)?;
                Decoder::load(ops, config.clone(), &checkpoint, options.int8, capacity)
            },
        );
        let (chat, tokenizer) = text?;
        let model = Model {
            ops,
            decoder: decoder?,
            tree: KvTree::new(capacity),
            known_tokens: tokenizer.len(),
            states: States::new(ops, capacity, config.hidden)?,
        };
        Ok(Self {
            chat,
            grammars: Grammars::new(tokenizer.clone()),
            tokenizer,
            scheduler: Scheduler::start(model, pool.clone())?,
            pool,
            capacity,
            work: Mutex::default(),
            memo: options.memo.then(Memo::default),
            context: config.context,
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
        self.pool.current_num_threads()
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

    /// Whether the chat template writes a turn differently once others follow it, as Mistral's and Qwen3's do.
    pub fn rewrites_turns(&self) -> bool {
        self.chat.rewrites_turns()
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

/// The tokens that the KV cache holds, given the memory that is `left` and the budget, if there is one.
fn capacity(ops: Ops, config: &Config, left: usize, budget: Option<usize>) -> usize {
    /// Far more than the calls in play hold. Evicting from a larger cache would stall the engine.
    const PLENTY: usize = 1 << 18;
    let token = config.kv_bytes() + States::slot_bytes(ops, config.hidden);
    let wanted = match budget {
        Some(bytes) => bytes / token,
        None if ops.gpu().is_some() => (left / 4 * 3 / token).min(PLENTY),
        None => (4 << 30) / token,
    };
    // On the CPU the budget leaves out the hidden states, but they need memory all the same.
    let with_state = config.kv_bytes() + config.hidden * size_of::<f32>();
    wanted.min(left / with_state).min(Slot::MAX as usize)
}

/// The memory that the KV cache may take once the weights are loaded.
fn memory_left(ops: Ops, config: &Config, weights: usize) -> Result<usize> {
    /// For activations, logits and the tokenizer, or for the GPU's libraries and graphs.
    const RESERVE: usize = 400 << 20;
    let (available, needed) = match ops.free_device_bytes()? {
        Some(free) => (free, weights + RESERVE + Workspace::bytes(ops, config)),
        None => (memory::available(weights + RESERVE)?, weights + RESERVE),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_the_cache_takes_most_of_a_gpu_and_little_of_the_host() {
        let config = files::Random::new("llama-2-7b").unwrap().config;
        let gpu = Ops::emulated_gpu();
        let cpu = Ops::new(None).unwrap();
        // A token has 512 KiB of keys and values, and on a GPU 16 KiB of state.
        let left = 100_000 * (528 << 10);
        assert_eq!(capacity(gpu, &config, left, None), 75_000);
        assert_eq!(capacity(gpu, &config, left, Some(usize::MAX)), 100_000);
        assert_eq!(capacity(cpu, &config, left, None), 8192);
        assert_eq!(capacity(cpu, &config, 1 << 30, None), 1985);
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
