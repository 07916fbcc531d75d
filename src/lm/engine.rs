//! Loading a model, and what all its sessions share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::chat::Chat;
use super::decoder::Decoder;
use super::files::{self, ModelFiles};
use super::grammar::Grammars;
use super::kv_tree::KvTree;
use super::memo::Memo;
use super::ops::{Kernel, Ops, Slot, check};
use super::passes::Model;
use super::scheduler::Scheduler;
use super::tokenizer::Tokenizer;
use super::{Prompt, Token};

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` uses every core.
    pub threads: Option<NonZeroUsize>,
    /// `None` takes the fastest that this CPU has.
    pub kernel: Option<Kernel>,
    /// The KV cache's budget. Memory is taken as it fills; then the least recently used tokens make room.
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
        Self { threads: None, kernel: None, kv_cache_bytes: 4096 << 20, int8: false, chat_template: None, memo: false }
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
    kernel: Kernel,
    threads: usize,
}

impl Engine {
    /// Loads a model folder or a GGUF file; see [`Source`](super::Source) for presets and hub ids.
    pub fn load(path: &Path, options: &Options) -> Result<Self> {
        let (ops, files) = (Ops::new(options.kernel)?, ModelFiles::open(path)?);
        let (config, checkpoint) = (files.config()?, files.checkpoint()?);
        let kv_cache_bytes = options.kv_cache_bytes.min(memory_left(checkpoint.bytes(ops, options.int8)?)?);
        let threads = options.threads.map_or(0, NonZeroUsize::get);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start the threads")?;
        let (capacity, context) = ((kv_cache_bytes / config.kv_bytes()).min(Slot::MAX as usize), config.context);
        let (text, decoder) = pool.join(
            || {
                let vocabulary = files.vocabulary()?;
                anyhow::Ok((
                    Chat::new(&vocabulary, options.chat_template.clone())?,
                    Arc::new(Tokenizer::new(vocabulary, config.vocabulary)?),
                ))
            },
            || {
                if let Some(wrong) = check(ops, 0)?.iter().find(|check| !check.ok) {
                    let (kernel, operation) = (ops.kernel(), &wrong.operation);
                    bail!(
                        "the {kernel} kernels give wrong results on this CPU ({operation}); choose others with --kernel"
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
            kernel: ops.kernel(),
        })
    }

    pub fn kernel(&self) -> Kernel {
        self.kernel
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
        ensure!(fits, "a prompt of {bytes} bytes cannot fit the model's context of {context} tokens; shorten it");
        self.tokenizer.encode(prompt, None)
    }

    /// Refuses a call that could outgrow the context or the cache. Nothing is ever truncated.
    pub(super) fn admit(&self, prompt: usize, new: usize) -> Result<()> {
        let Self { context, capacity, .. } = *self;
        let (total, need) = (prompt.saturating_add(new), format!("a prompt of {prompt} tokens and up to {new} more"));
        ensure!(prompt > 0, "the prompt is empty; the model needs at least one token to continue");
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
fn memory_left(weights: usize) -> Result<usize> {
    /// For activations, logits and the tokenizer.
    const RESERVE: u64 = 400 << 20;
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // A container's page cache counts as used, but gives way.
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let (available, needed) = (system.available_memory().min(limit), weights as u64 + RESERVE);
    let [has, needs] = [available, needed].map(|bytes| bytes as f64 / 1e9);
    ensure!(
        available > needed,
        "the model needs {needs:.1} GB of memory, but {has:.1} GB is available; try --quantize int8, a GGUF file or a smaller model"
    );
    Ok((available - needed) as usize)
}
