//! Loading a model, and what all its sessions share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};

use super::chat::Chat;
use super::checkpoint::{self, Checkpoint};
use super::config::Config;
use super::decoder::Decoder;
use super::grammar::Grammars;
use super::kv_tree::KvTree;
use super::ops::{Kernel, Ops, Slot, check};
use super::passes::Model;
use super::scheduler::Scheduler;
use super::tokenizer::Tokenizer;

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` uses every core.
    pub threads: Option<NonZeroUsize>,
    /// `None` takes the fastest that this CPU has.
    pub kernel: Option<Kernel>,
    /// The KV cache's budget. Memory is taken as it fills; then the least recently used tokens make room.
    pub kv_cache_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: None, kernel: None, kv_cache_bytes: 4096 << 20 }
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
    pub(super) computed: AtomicUsize,
    context: usize,
    folder: PathBuf,
    kernel: Kernel,
    threads: usize,
}

impl Engine {
    /// Loads the safetensors checkpoint in `folder`; see [`Source`](super::Source) for presets and hub ids.
    pub fn load(folder: &Path, options: &Options) -> Result<Self> {
        let config = Config::load(folder)?;
        let checkpoint = Checkpoint::open(folder)?;
        let ops = Ops::new(options.kernel)?;
        let threads = options.threads.map_or(0, NonZeroUsize::get);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start the threads")?;
        let (capacity, context) =
            ((options.kv_cache_bytes / config.kv_bytes()).min(Slot::MAX as usize), config.context);
        let (tokenizer, decoder) = pool.join(
            || Tokenizer::load(folder, config.vocabulary),
            || {
                if let Some(wrong) = check(ops, 0)?.iter().find(|check| !check.ok) {
                    let (kernel, operation) = (ops.kernel(), &wrong.operation);
                    bail!(
                        "the {kernel} kernels give wrong results on this CPU ({operation}); choose others with --kernel"
                    );
                }
                Decoder::load(ops, config.clone(), &checkpoint, capacity)
            },
        );
        let tokenizer = Arc::new(tokenizer?);
        let model = Model { ops, decoder: decoder?, tree: KvTree::new(capacity), known_tokens: tokenizer.len() };
        Ok(Self {
            chat: Chat::load(folder, tokenizer.special_texts())?,
            grammars: Grammars::new(tokenizer.clone()),
            tokenizer,
            threads: pool.current_num_threads(),
            scheduler: Scheduler::start(model, pool)?,
            capacity,
            computed: AtomicUsize::new(0),
            context,
            folder: folder.into(),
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
        self.computed.load(Relaxed)
    }

    /// SHA-256 of the model's files, which are read again for it.
    pub fn digest(&self) -> Result<String> {
        checkpoint::digest(&self.folder)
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
        ensure!(total <= capacity, "{need} do not fit the KV cache, which holds {capacity}; raise --kv-cache-mb");
        Ok(())
    }
}
