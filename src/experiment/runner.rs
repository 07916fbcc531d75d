//! Plays a suite's episodes, several at once so that they share forward passes, and saves each as it ends.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use globset::GlobMatcher;
use itertools::Itertools;
use serde_json::json;

use super::arm::Arm;
use super::episode::Episode;
use super::folder::{Run, Wanted};
use super::play::Equipment;
use super::suite::{Entry, Suite};

/// Which of a suite's episodes to play.
pub struct Selection {
    pub only: Option<GlobMatcher>,
    pub repeats: usize,
    /// This shard's number, from 0, and the number of shards.
    pub shard: (usize, usize),
}

impl Selection {
    /// The entries of all shards.
    pub fn entries<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Entry>> {
        let matches = |entry: &&Entry| self.only.as_ref().is_none_or(|only| only.is_match(&entry.id));
        let entries: Vec<_> = suite.entries.iter().filter(matches).collect();
        let example = suite.entries.first().map_or("", |entry| &entry.id);
        ensure!(!entries.is_empty(), "no episode of {} matches --only; its ids look like `{example}`", suite.name);
        Ok(entries)
    }
}

pub struct Runner<'a> {
    equipment: &'a Equipment<'a>,
    runs: Vec<(&'a Arm, Run)>,
    /// Each episode with the runs that lack it. They play it one after another, while its prompts are cached.
    pending: Vec<(&'a Entry, usize, Vec<usize>)>,
}

impl<'a> Runner<'a> {
    /// Opens each arm's run in `out`. Episodes that it already holds are kept.
    pub fn new(
        out: &Path,
        suite: &'a Suite,
        equipment: &'a Equipment,
        arms: &'a [Arm],
        selection: &Selection,
    ) -> Result<Self> {
        let (digest, mut runs) = (suite.digest(), Vec::new());
        for (position, arm) in arms.iter().enumerate() {
            let model = equipment.model.as_ref().filter(|_| arm.method().is_some()).map(|model| model.name);
            let about = json!({
                "version": env!("CARGO_PKG_VERSION"), "build": equipment.build, "suite": suite.name, "model": model,
            });
            let mut settings = equipment.settings(arm)?;
            settings.insert("suite".into(), digest.as_str().into());
            runs.push(Run { folder: out.join(&arm.name), method: arm.player.to_string(), position, about, settings });
        }
        // A command that is refused leaves nothing behind.
        let (entries, &Selection { repeats, shard, .. }) = (selection.entries(suite)?, selection);
        runs.iter_mut().for_each(Run::adopt);
        runs.iter().try_for_each(Run::check)?;
        let wanted = Wanted { ids: entries.iter().map(|entry| entry.id.clone()).collect(), repeats };
        runs.iter().try_for_each(|run| run.start(&wanted))?;

        let played = |run: &Run| Ok(run.episodes(|episode| (episode.id, episode.repeat))?.into_iter().collect());
        let done: Vec<HashSet<_>> = runs.iter().map(played).collect::<Result<_>>()?;
        let episodes = (0..repeats).cartesian_product(entries).skip(shard.0).step_by(shard.1);
        let pending = episodes.map(|(repeat, entry)| {
            let key = (entry.id.clone(), repeat);
            (entry, repeat, (0..arms.len()).filter(|&run| !done[run].contains(&key)).collect())
        });
        Ok(Self { equipment, pending: pending.collect(), runs: arms.iter().zip(runs).collect() })
    }

    /// The number of episodes left to play.
    pub fn pending(&self) -> usize {
        self.pending.iter().map(|(.., runs)| runs.len()).sum()
    }

    /// `saved` hears of each episode once it is on disk.
    pub fn play(&self, at_once: NonZeroUsize, saved: &(dyn Fn(&Arm, &Episode) + Sync)) -> Result<()> {
        let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            while let Some((entry, repeat, runs)) = self.pending.get(next.fetch_add(1, Relaxed)) {
                // After a failure to save, the other threads start nothing new.
                for (arm, run) in runs.iter().map(|&run| &self.runs[run]).take_while(|_| !failed.load(Relaxed)) {
                    let episode = self.equipment.play(arm, entry, *repeat);
                    let episode = episode.and_then(|episode| run.save(&episode).map(|()| episode));
                    saved(arm, &episode.inspect_err(|_| failed.store(true, Relaxed))?);
                }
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
