//! Plays a suite's episodes, several at once so that they share forward passes, and saves each as it ends.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use globset::GlobMatcher;
use itertools::Itertools;
use serde_json::json;

use super::arm::Arm;
use super::episode::Episode;
use super::equipment::Equipment;
use super::folder::{Run, Wanted};
use super::suite::{Catalog, Suite};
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
    /// Whether a folder that was started with another number of shards is refused.
    pub keeps_shards: bool,
}

/// Each test episode once.
impl Default for Selection {
    fn default() -> Self {
        Self {
            split: Split::Test,
            only: None,
            repeats: 1,
            retry_errors: false,
            shard: (0, 1),
            keeps_shards: false,
        }
    }
}

impl Selection {
    /// The cases of all shards, by their index in the catalog.
    pub fn cases(&self, catalog: &Catalog) -> Result<Vec<usize>> {
        let name = &catalog.name;
        let split = self.split;
        let mut cases = catalog.of(split).collect_vec();
        let (_, example) = *cases
            .first()
            .with_context(|| format!("{name} has no {split} episodes; see --split"))?;
        let part = if cases.len() < catalog.cases.len() {
            format!("{name}'s --split {split}")
        } else {
            name.clone()
        };
        if let Some(only) = &self.only {
            cases.retain(|(_, case)| only.is_match(&case.id));
        }
        ensure!(
            !cases.is_empty(),
            "no episode of {part} matches --only; its ids look like `{}`",
            example.id
        );
        Ok(cases.into_iter().map(|(index, _)| index).collect())
    }

    /// The ids and repeats in a run that need not be played again.
    fn done(&self, run: &Run) -> Result<HashSet<(String, usize)>> {
        let kept = run.episodes(|episode| {
            let is_retried = self.retry_errors && episode.error.is_some();
            (!is_retried).then_some((episode.id, episode.repeat))
        })?;
        Ok(kept.into_iter().flatten().collect())
    }
}

pub struct Runner<'a> {
    suite: &'a dyn Suite,
    equipment: &'a Equipment<'a>,
    rows: Vec<Row<'a>>,
    pending: Vec<Pending>,
}

/// An arm with its part of the run folder.
struct Row<'a> {
    arm: &'a Arm,
    run: Run,
    /// Its policies, if it recovers from stalls.
    elites: Vec<Elite>,
}

/// An episode with the rows that lack it. They play it one after another, while its prompts are cached.
struct Pending {
    case: usize,
    repeat: usize,
    rows: Vec<usize>,
}

impl<'a> Row<'a> {
    fn new(
        out: &Path,
        arm: &'a Arm,
        suite: &dyn Suite,
        equipment: &Equipment,
        archive: Option<&Archive>,
    ) -> Result<Self> {
        let catalog = suite.catalog();
        catalog.admit(arm)?;
        let model = equipment.model.as_ref();
        let mut about = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "build": equipment.build,
            "suite": catalog.name,
            "model": null,
            "device": model.map(|model| model.kit.engine.device()),
        });
        for (name, value) in suite.about() {
            about[name] = value;
        }
        if arm.player.has_model() {
            about["model"] = equipment.model()?.name.into();
        }
        let mut settings = equipment.settings(arm, suite)?;
        let mut elites = Vec::new();
        if arm.recovers() {
            let archive = archive.context("this method needs an archive")?;
            elites = arm.conditions.recovery.repertoire(archive)?;
            about["policies"] = json!(archive);
            settings.insert("archive".into(), text::digest(archive).into());
        }
        let run = Run {
            folder: out.join(&arm.name),
            method: arm.player.to_string(),
            position: 0,
            scoring: catalog.scoring,
            about,
            settings,
        };
        Ok(Self { arm, run, elites })
    }
}

impl<'a> Runner<'a> {
    /// Opens each arm's run in `out`. Episodes that it already holds are kept.
    pub fn new(
        out: &Path,
        suite: &'a dyn Suite,
        equipment: &'a Equipment,
        archive: Option<&Archive>,
        arms: &'a [Arm],
        selection: &Selection,
    ) -> Result<Self> {
        let catalog = suite.catalog();
        let cases = selection.cases(catalog)?;
        let existing = Run::so_far(out)?.into_iter();
        let existing: HashMap<_, _> = existing.map(|run| (run.whole(), run.folder)).collect();
        let mut wholes = HashSet::new();
        let mut rows: Vec<Row> = Vec::new();
        for (position, arm) in arms.iter().enumerate() {
            let mut row = Row::new(out, arm, suite, equipment, archive)?;
            row.run.position = position;
            if selection.split == Split::Train {
                row.run
                    .settings
                    .insert("split".into(), json!(selection.split));
            }
            let whole = row.run.whole();
            // This very run may be there under another name.
            if let Some(folder) = existing.get(&whole) {
                row.run.folder = folder.clone();
            }
            // A sweep may vary what a method does not read in this suite's world.
            if wholes.insert(whole) {
                rows.push(row);
            }
        }
        // All are checked before any is started, so that a command which is refused leaves nothing behind.
        let (shard, shards) = selection.shard;
        let mut failed = Vec::new();
        for Row { run, .. } in &rows {
            match run.check() {
                // Mending what made every episode fail changes the settings, and there is no result to mix with.
                Err(_) if selection.retry_errors && run.has_only_errors()? => failed.push(run),
                checked => checked?,
            }
            if selection.keeps_shards {
                run.check_shards(shards)?;
            }
        }
        failed.into_iter().try_for_each(Run::clear)?;
        let id = |case: usize| catalog.cases[case].id.clone();
        let wanted = Wanted {
            ids: cases.iter().copied().map(id).collect(),
            repeats: selection.repeats,
            shards: (shards > 1).then_some(shards),
        };
        let mut done = Vec::new();
        for row in &rows {
            row.run.start(&wanted)?;
            done.push(selection.done(&row.run)?);
        }

        let episodes = (0..selection.repeats).cartesian_product(cases);
        let pending = episodes.skip(shard).step_by(shards).map(|(repeat, case)| {
            let key = (id(case), repeat);
            let rows = done.iter().positions(|done| !done.contains(&key)).collect();
            Pending { case, repeat, rows }
        });
        Ok(Self {
            suite,
            equipment,
            pending: pending.collect(),
            rows,
        })
    }

    /// The number of episodes left to play.
    pub fn pending(&self) -> usize {
        self.pending.iter().map(|pending| pending.rows.len()).sum()
    }

    /// Fails if an arm has nothing but errors, as it has then measured nothing.
    pub fn check_results(&self) -> Result<()> {
        for Row { arm, run, .. } in &self.rows {
            if run.has_only_errors()? {
                let errors = run.episodes(|episode| episode.error)?;
                bail!(
                    "every episode of {} ended in an error; mend the cause and add --retry-errors. The first: {}",
                    arm.name,
                    errors.into_iter().flatten().next().unwrap_or_default()
                );
            }
        }
        Ok(())
    }

    /// `saved` hears of each episode once it is on disk.
    pub fn play(
        &self,
        at_once: NonZeroUsize,
        saved: &(dyn Fn(&Arm, &Episode) + Sync),
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let failed = AtomicBool::new(false);
        let work = |_| {
            while let Some(pending) = self.pending.get(next.fetch_add(1, Relaxed)) {
                // After a failure to save, the other threads start nothing new.
                for &row in pending.rows.iter().take_while(|_| !failed.load(Relaxed)) {
                    let row = &self.rows[row];
                    let episode = self.play_and_save(row, pending);
                    saved(
                        row.arm,
                        &episode.inspect_err(|_| failed.store(true, Relaxed))?,
                    );
                }
            }
            Ok(())
        };
        on_threads(0..at_once.get().min(self.pending.len()), work)?;
        Ok(())
    }

    fn play_and_save(&self, row: &Row, pending: &Pending) -> Result<Episode> {
        let Pending { case, repeat, .. } = *pending;
        let episode = self
            .equipment
            .play(row.arm, self.suite, case, repeat, &row.elites)?;
        row.run.save(&episode)?;
        Ok(episode)
    }
}

/// Gives each item a thread of its own. A pool would not do, as episodes wait for each other to share passes.
pub(super) fn on_threads<T: Send>(
    items: impl Iterator<Item = usize>,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads = items
            .map(|item| scope.spawn(move || work(item)))
            .collect_vec();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
