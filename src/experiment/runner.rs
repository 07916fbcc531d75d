//! Plays a suite's episodes, several at once so that they share forward passes, and saves each as it ends.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use globset::GlobMatcher;
use itertools::Itertools;
use serde_json::json;

use super::arm::Arm;
use super::case::{Case, Cases};
use super::episode::Episode;
use super::equipment::Equipment;
use super::folder::{Run, Wanted};
use crate::qd::{Archive, Elite};
use crate::text;
use crate::world::Split;

/// Which of a suite's episodes to play.
pub struct Selection {
    pub split: Split,
    pub only: Option<GlobMatcher>,
    pub repeats: usize,
    /// Whether those that ended in an error are played again.
    pub retry_errors: bool,
    /// This shard's number, from 0, and the number of shards.
    pub shard: (usize, usize),
}

impl Selection {
    /// The entries of all shards.
    pub fn entries<'a>(&self, suite: &'a Cases) -> Result<Vec<&'a Case>> {
        let (name, split) = (&suite.name, self.split);
        let example = &suite
            .of(split)
            .next()
            .with_context(|| format!("{name} has no {split} episodes; see --split"))?
            .id;
        let matches = |entry: &&Case| {
            self.only
                .as_ref()
                .is_none_or(|only| only.is_match(&entry.id))
        };
        let entries: Vec<_> = suite.of(split).filter(matches).collect();
        let part = if suite.of(split).count() < suite.cases.len() {
            format!("{name}'s --split {split}")
        } else {
            name.clone()
        };
        ensure!(
            !entries.is_empty(),
            "no episode of {part} matches --only; its ids look like `{example}`"
        );
        Ok(entries)
    }
}

pub struct Runner<'a> {
    equipment: &'a Equipment<'a>,
    /// Each with its policies, if it recovers from stalls.
    runs: Vec<(&'a Arm, Run, Vec<Elite>)>,
    /// Each episode with the runs that lack it. They play it one after another, while its prompts are cached.
    pending: Vec<(&'a Case, usize, Vec<usize>)>,
}

impl<'a> Runner<'a> {
    /// Opens each arm's run in `out`. Episodes that it already holds are kept.
    pub fn new(
        out: &Path,
        suite: &'a Cases,
        equipment: &'a Equipment,
        archive: Option<&Archive>,
        arms: &'a [Arm],
        selection: &Selection,
    ) -> Result<Self> {
        let (mut runs, mut players) = (Vec::new(), Vec::new());
        for (position, arm) in arms.iter().enumerate() {
            let model = equipment
                .model
                .as_ref()
                .filter(|_| arm.method(suite.scene()).is_some())
                .map(|model| model.name);
            let mut about = json!({
                "version": env!("CARGO_PKG_VERSION"), "build": equipment.build, "suite": suite.name, "model": model,
                "device": equipment.model.as_ref().map(|model| model.kit.engine.device()),
            });
            let (mut settings, mut elites) = (equipment.settings(arm, suite)?, Vec::new());
            if selection.split == Split::Train {
                settings.insert("split".into(), json!(selection.split));
            }
            if arm.recovers() {
                let archive = archive.context("this method needs an archive")?;
                (elites, about["policies"]) =
                    (arm.conditions.recovery.repertoire(archive)?, json!(archive));
                settings.insert("archive".into(), text::digest(archive).into());
            }
            // A sweep may vary what a method does not read in this suite's world.
            let method = arm.player.to_string();
            if !runs
                .iter()
                .any(|other: &Run| other.method == method && other.settings == settings)
            {
                players.push((arm, elites));
                runs.push(Run {
                    folder: out.join(&arm.name),
                    method,
                    position,
                    about,
                    settings,
                });
            }
        }
        // A command that is refused leaves nothing behind.
        let (entries, &Selection { repeats, shard, .. }) = (selection.entries(suite)?, selection);
        runs.iter_mut().for_each(Run::adopt);
        runs.iter().try_for_each(Run::check)?;
        let wanted = Wanted {
            ids: entries.iter().map(|entry| entry.id.clone()).collect(),
            repeats,
        };
        runs.iter().try_for_each(|run| run.start(&wanted))?;

        let played = |run: &Run| {
            let kept = |episode: Episode| {
                (!selection.retry_errors || episode.error.is_none())
                    .then_some((episode.id, episode.repeat))
            };
            Ok(run.episodes(kept)?.into_iter().flatten().collect())
        };
        let done: Vec<HashSet<_>> = runs.iter().map(played).collect::<Result<_>>()?;
        let episodes = (0..repeats)
            .cartesian_product(entries)
            .skip(shard.0)
            .step_by(shard.1);
        let pending = episodes.map(|(repeat, entry)| {
            let key = (entry.id.clone(), repeat);
            (
                entry,
                repeat,
                (0..done.len())
                    .filter(|&run| !done[run].contains(&key))
                    .collect(),
            )
        });
        let runs = players
            .into_iter()
            .zip(runs)
            .map(|((arm, elites), run)| (arm, run, elites))
            .collect();
        Ok(Self {
            equipment,
            pending: pending.collect(),
            runs,
        })
    }

    /// The number of episodes left to play.
    pub fn pending(&self) -> usize {
        self.pending.iter().map(|(.., runs)| runs.len()).sum()
    }

    /// `saved` hears of each episode once it is on disk.
    pub fn play(
        &self,
        at_once: NonZeroUsize,
        saved: &(dyn Fn(&Arm, &Episode) + Sync),
    ) -> Result<()> {
        let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            while let Some((entry, repeat, runs)) = self.pending.get(next.fetch_add(1, Relaxed)) {
                // After a failure to save, the other threads start nothing new.
                for (arm, run, elites) in runs
                    .iter()
                    .map(|&run| &self.runs[run])
                    .take_while(|_| !failed.load(Relaxed))
                {
                    let episode = self.equipment.play(arm, entry, *repeat, elites);
                    let episode = episode.and_then(|episode| run.save(&episode).map(|()| episode));
                    saved(arm, &episode.inspect_err(|_| failed.store(true, Relaxed))?);
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..at_once.get().min(self.pending.len()))
                .map(|_| scope.spawn(work))
                .collect();
            threads.into_iter().try_for_each(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }
}
