//! Plays a suite's episodes, several at once so that they share forward passes, and saves each as it ends.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use globset::GlobMatcher;
use serde_json::{Map, json};

use super::episode::{Episode, Method};
use super::folder::Run;
use super::suite::{Entry, Suite};
use crate::lm::Bert;
use crate::text;

/// Which of a suite's episodes to play.
pub struct Selection {
    pub only: Option<GlobMatcher>,
    pub repeats: usize,
    /// This shard's number, from 0, and the number of shards.
    pub shard: (usize, usize),
}

impl Selection {
    /// Each episode as its entry and repeat.
    pub fn episodes<'a>(&self, suite: &'a Suite) -> Result<Vec<(&'a Entry, usize)>> {
        let matches = |entry: &&Entry| self.only.as_ref().is_none_or(|only| only.is_match(&entry.id));
        let entries: Vec<_> = suite.entries.iter().filter(matches).collect();
        let example = suite.entries.first().map_or("", |entry| &entry.id);
        ensure!(!entries.is_empty(), "no episode of {} matches --only; its ids look like `{example}`", suite.name);
        let episodes = (0..self.repeats).flat_map(|repeat| entries.iter().map(move |&entry| (entry, repeat)));
        Ok(episodes.skip(self.shard.0).step_by(self.shard.1).collect())
    }
}

pub struct Runner<'a> {
    method: Method<'a>,
    run: Run,
    pending: Vec<(&'a Entry, usize)>,
}

impl<'a> Runner<'a> {
    /// Opens the method's run in `out`. Episodes that it already holds are kept.
    pub fn new(out: &Path, suite: &Suite, method: Method<'a>, episodes: &[(&'a Entry, usize)]) -> Result<Self> {
        let (mut settings, mut about) =
            (Map::new(), json!({ "version": env!("CARGO_PKG_VERSION"), "suite": suite.name }));
        if let Method::Tree(planning) = method {
            // Through text, as an f32 would otherwise be recorded with all the digits of an f64.
            settings = serde_json::from_str(&serde_json::to_string(&planning.settings)?)?;
            settings.insert("model".into(), planning.engine.digest()?.into());
            settings.insert("kernel".into(), planning.engine.kernel().to_string().into());
            settings.insert("quantize".into(), planning.engine.is_int8().then_some("int8").into());
            settings.insert("chat_template".into(), planning.engine.chat_template().map(text::sha256).into());
            settings.insert("embedder".into(), planning.embedder.map(Bert::digest).transpose()?.into());
            settings.insert("prompts".into(), planning.prompts.digest().into());
            settings.insert("seed".into(), planning.seed.into());
            about["model"] = planning.model_name.into();
        }
        settings.insert("suite".into(), suite.digest().into());
        let run = Run::start(out, method.name(), about, settings)?;

        let done: HashSet<_> = run.episodes()?.into_iter().map(|episode| (episode.id, episode.repeat)).collect();
        let pending =
            episodes.iter().copied().filter(|&(entry, repeat)| !done.contains(&(entry.id.clone(), repeat))).collect();
        Ok(Self { method, run, pending })
    }

    /// The number of episodes left to play.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// `saved` hears of each episode once it is on disk.
    pub fn play(&self, at_once: NonZeroUsize, saved: &(dyn Fn(&Episode) + Sync)) -> Result<()> {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(&(entry, repeat)) = self.pending.get(next.fetch_add(1, Relaxed)) {
                let episode =
                    self.method.play(entry, repeat).and_then(|episode| self.run.save(&episode).map(|()| episode));
                // After a failure to save, the other threads start nothing new.
                saved(&episode.inspect_err(|_| next.store(self.pending.len(), Relaxed))?);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..at_once.get().min(self.pending.len())).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}
