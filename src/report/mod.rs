//! Tables, plots and pages of results, from run folders alone.

mod analyses;
mod arm;
mod estimate;
mod metric;
mod page;
mod picture;
mod qd_plan;
mod table;
mod walk;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::{Value, json};

pub use analyses::Analysis;
pub use estimate::Estimate;
pub use picture::Figure;
pub use table::{Cell, Format, Table};

use crate::experiment::folder::Run;
use crate::qd::Archive;
use crate::text;
use arm::Arm;
use metric::METRICS;

pub struct Report {
    arms: Vec<Arm>,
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
        for run in folders.iter().map(|folder| Run::all(folder)).flatten_ok() {
            let run = run?;
            match groups.iter_mut().find(|group| group[0].is_twin(&run)) {
                Some(group) => group.push(run),
                None => groups.push(vec![run]),
            }
        }
        let mut arms: Vec<_> = groups
            .iter()
            .map(|runs| Arm::new(runs, &groups))
            .collect::<Result<_>>()?;
        let caveats = arms.iter().flat_map(Arm::caveats).collect();
        arms.retain(|arm| !arm.episodes.is_empty());
        Ok(Self {
            arms,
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
                "errors": arm.errors(), "settings": settings,
            });
            for metric in METRICS.iter().filter(|metric| metric.applies(arm)) {
                let Estimate { mean, interval } = metric.over(episodes);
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
        self.arms.iter().map(row).collect()
    }
}
