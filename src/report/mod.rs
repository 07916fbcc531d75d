//! The table of results, from run folders alone.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::experiment::episode::Episode;
use crate::experiment::folder::Run;

#[derive(Debug, Serialize)]
pub struct Report {
    pub rows: Vec<Row>,
}

/// Means per episode, for one method under one set of settings.
#[derive(Debug, Serialize)]
pub struct Row {
    pub method: String,
    pub episodes: usize,
    /// Episodes that ended in an error. They count as failures.
    pub errors: usize,
    pub exec: f64,
    pub sr: f64,
    pub sr_lenient: f64,
    pub gcr: f64,
    pub corrections: f64,
    pub steps: f64,
    pub tokens: MeanTokens,
    pub seconds: f64,
    pub settings: Map<String, Value>,
}

#[derive(Debug, Serialize)]
pub struct MeanTokens {
    pub billed: f64,
    pub computed: f64,
}

impl Report {
    /// Runs of one method with equal settings, such as shards, make one row.
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let mut groups: Vec<Vec<Run>> = Vec::new();
        for folder in folders {
            for run in Run::all(folder)? {
                match groups.iter_mut().find(|group| group[0].method == run.method && group[0].settings == run.settings)
                {
                    Some(group) => group.push(run),
                    None => groups.push(vec![run]),
                }
            }
        }
        Ok(Self { rows: groups.iter().filter_map(|runs| Row::new(runs).transpose()).collect::<Result<_>>()? })
    }

    /// A row's method, and the settings that tell it from the other rows of that method.
    fn label(&self, row: &Row) -> String {
        let peers = || self.rows.iter().filter(|other| other.method == row.method);
        let own =
            row.settings.iter().filter(|(name, value)| peers().any(|other| other.settings.get(*name) != Some(value)));
        own.fold(row.method.clone(), |label, (name, value)| {
            format!("{label} {name}={:.16}", value.as_str().map_or_else(|| value.to_string(), String::from))
        })
    }
}

impl Row {
    fn new(runs: &[Run]) -> Result<Option<Self>> {
        let (mut episodes, mut places) = (Vec::new(), HashMap::new());
        for run in runs {
            for episode in run.episodes()? {
                if let Some(other) = places.insert((episode.id.clone(), episode.repeat), &run.folder) {
                    let (id, first, second) = (episode.id, other.display(), run.folder.display());
                    bail!("{id} is in both {first} and {second} and would count twice; report on them separately");
                }
                episodes.push(Episode { events: Vec::new(), ..episode });
            }
        }
        // A fixed order of summing gives shards the very figures of a whole run.
        episodes.sort_by(|a, b| (&a.id, a.repeat).cmp(&(&b.id, b.repeat)));
        let mean = |value: fn(&Episode) -> f64| episodes.iter().map(value).sum::<f64>() / episodes.len() as f64;
        Ok((!episodes.is_empty()).then(|| Self {
            method: runs[0].method.clone(),
            episodes: episodes.len(),
            errors: episodes.iter().filter(|episode| episode.error.is_some()).count(),
            exec: mean(|episode| episode.exec.into()),
            sr: mean(|episode| episode.sr.into()),
            sr_lenient: mean(|episode| episode.sr_lenient.into()),
            gcr: mean(|episode| episode.gcr),
            corrections: mean(|episode| episode.corrections as f64),
            steps: mean(|episode| episode.steps as f64),
            tokens: MeanTokens {
                billed: mean(|episode| episode.tokens.billed as f64),
                computed: mean(|episode| episode.tokens.computed as f64),
            },
            seconds: mean(|episode| episode.seconds),
            settings: runs[0].settings.clone(),
        }))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new();
        let header = "method episodes errors exec sr sr_lenient gcr corrections steps billed computed seconds";
        table.load_preset(presets::NOTHING).set_header(header.split(' '));
        for row in &self.rows {
            let counts = [self.label(row), row.episodes.to_string(), row.errors.to_string()];
            let rates = [row.exec, row.sr, row.sr_lenient, row.gcr].map(|rate| format!("{rate:.3}"));
            let costs = [
                (row.corrections, 2),
                (row.steps, 1),
                (row.tokens.billed, 0),
                (row.tokens.computed, 0),
                (row.seconds, 2),
            ];
            table
                .add_row(counts.into_iter().chain(rates).chain(costs.map(|(mean, digits)| format!("{mean:.digits$}"))));
        }
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        f.write_str(&table.trim_fmt())
    }
}
