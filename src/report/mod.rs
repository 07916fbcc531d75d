//! Tables, plots and pages of results, from run folders alone.

mod analyses;
mod arm;
mod estimate;
mod files;
mod labels;
mod metric;
mod page;
mod picture;
mod qd_plan;
mod sets;
mod table;
mod tree_planner;
mod walk;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::{Value, json};

pub use analyses::Analysis;
pub use estimate::Estimate;
pub use metric::Scale;
pub use picture::Figure;
pub use table::{Cell, Format, Table};

use crate::experiment::folder::Run;
use crate::qd::Archive;
use crate::text;
use arm::Arm;
use labels::Labels;
use metric::METRICS;
use sets::{EpisodeSet, episode_sets};

pub struct Report {
    arms: Vec<Arm>,
    sets: Vec<EpisodeSet>,
    caveats: Vec<String>,
    /// The arm that the others are compared with, if the user has named one.
    against: Option<usize>,
    /// Of a million billed tokens.
    pub price: Option<f64>,
}

impl Report {
    /// Runs of one method with equal settings, such as shards, make one row.
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let mut groups: Vec<Vec<Run>> = Vec::new();
        let mut places = HashMap::new();
        for run in folders.iter().map(|folder| Run::all(folder)).flatten_ok() {
            let run = run?;
            let place = *places.entry(run.whole()).or_insert(groups.len());
            match groups.get_mut(place) {
                Some(group) => group.push(run),
                None => groups.push(vec![run]),
            }
        }
        let labels = Labels::new(groups.iter().map(|runs| &runs[0]))?;
        let mut arms: Vec<_> = groups
            .iter()
            .map(|runs| Arm::new(runs, labels.of(&runs[0])))
            .collect::<Result<_>>()?;
        let mut caveats = arms.iter().flat_map(Arm::caveats).collect_vec();
        arms.retain(|arm| !arm.episodes.is_empty());
        let sets = episode_sets(&arms);
        if sets.len() > 1 {
            caveats.push(format!(
                "The rows played {} different sets of episodes, and can be ranked only within a set; \
                 --table paired compares rows of one suite on the episodes that both have",
                sets.len()
            ));
        }
        caveats.extend(different_builds(&arms));
        Ok(Self {
            arms,
            sets,
            caveats,
            against: None,
            price: None,
        })
    }

    /// What a reader must know of the rows, such as that one lacks episodes.
    pub fn caveats(&self) -> impl Iterator<Item = &String> {
        self.caveats.iter()
    }

    /// Compares the others with the row of this label, and not with the first.
    pub fn against(&mut self, label: &str) -> Result<()> {
        let labels = self
            .arms
            .iter()
            .map(|arm| format!("\n  {}", arm.label))
            .join("");
        let position = self.arms.iter().position(|arm| arm.label == label);
        self.against = Some(
            position.ok_or_else(|| anyhow!("there is no row \"{label}\"; the rows are{labels}"))?,
        );
        Ok(())
    }

    fn archives(&self) -> impl Iterator<Item = &Archive> {
        self.arms
            .iter()
            .filter_map(|arm| arm.archive.as_ref())
            .unique_by(text::digest)
    }

    /// For each row, the means per episode, their `intervals`, and the settings.
    pub fn rows(&self) -> Vec<Value> {
        let row = |arm: &Arm| {
            let Arm {
                method,
                label,
                settings,
                episodes,
                missing,
                ..
            } = arm;
            let mut row = json!({
                "method": method, "label": label, "episodes": episodes.len(), "missing": missing.len(),
                "errors": arm.errors(), "trained_on": arm.trained_on(), "settings": settings,
            });
            for metric in METRICS.iter().filter(|metric| metric.applies(arm)) {
                let Estimate { mean, interval } = metric.of(arm);
                row["intervals"][metric.name] = json!(interval);
                let place = if ["billed", "computed"].contains(&metric.name) {
                    &mut row["tokens"]
                } else {
                    &mut row
                };
                place[metric.name] = mean.into();
            }
            row
        };
        let mut rows = self.arms.iter().map(row).collect_vec();
        for (number, set) in (1..).zip(&self.sets) {
            for &index in &set.arms {
                rows[index]["set"] = json!(number);
            }
        }
        rows
    }
}

/// Names two rows that different programs played, as that may be all that parts them.
fn different_builds(arms: &[Arm]) -> Option<String> {
    fn builds(arm: &Arm) -> BTreeSet<&String> {
        arm.episodes.iter().map(|episode| &episode.build).collect()
    }
    let first = arms.first()?;
    let expected = builds(first);
    let other = arms.iter().find(|arm| builds(arm) != expected)?;
    Some(format!(
        "The rows were played by different builds, such as {} and {}",
        first.label, other.label
    ))
}
