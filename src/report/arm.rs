//! The episodes behind one row, and what is measured of each.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Cell, Estimate};
use crate::experiment::arm::Conditions;
use crate::experiment::episode::Episode;
use crate::experiment::folder::Run;
use crate::planner::Event;
use crate::text;

/// Conditions that flatter a result. A row always names those that are not at their default.
const MODES: [&str; 4] = ["protocol", "gold_plan", "show_goals", "keep_examples"];

pub struct Arm {
    pub method: String,
    pub label: String,
    pub settings: Map<String, Value>,
    /// Without their prompts, trees and steps.
    pub episodes: Vec<Episode>,
    /// Those that were asked for and have not been played, as ids and repeats.
    pub missing: BTreeSet<(String, usize)>,
    pub suite: String,
}

impl Arm {
    /// Joins `runs`, which are one of the `groups` of a report.
    pub fn new(runs: &[Run], groups: &[Vec<Run>]) -> Result<Self> {
        let (mut episodes, mut places) = (Vec::new(), HashMap::new());
        for run in runs {
            for episode in run.episodes(slim)? {
                if let Some(other) = places.insert((episode.id.clone(), episode.repeat), &run.folder) {
                    let (id, first, second) = (episode.id, other.display(), run.folder.display());
                    bail!("{id} is in both {first} and {second} and would count twice; report on them separately");
                }
                episodes.push(episode);
            }
        }
        // A fixed order of summing gives shards the very figures of a whole run.
        episodes.sort_by(|a, b| (&a.id, a.repeat).cmp(&(&b.id, b.repeat)));
        let wanted: Vec<_> = runs.iter().map(Run::wanted).flatten_ok().try_collect()?;
        let wanted = wanted.into_iter().flat_map(|wanted| wanted.ids.into_iter().cartesian_product(0..wanted.repeats));
        let missing = wanted.filter(|episode| !places.contains_key(episode)).collect();
        let (Run { method, settings, about, .. }, label) = (&runs[0], label(&runs[0], groups)?);
        Ok(Self {
            method: method.clone(),
            label,
            settings: settings.clone(),
            episodes,
            missing,
            suite: text::plain(&about["suite"]),
        })
    }

    /// What a reader of its row should know.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let Self { label, missing, episodes, .. } = self;
        let some = missing.iter().map(|(id, _)| id).dedup().take(5).join(", ");
        let builds = episodes.iter().unique_by(|episode| &episode.build).count();
        let caveats = [
            (!missing.is_empty())
                .then(|| format!("{label}: {} episodes are still missing, such as {some}", missing.len())),
            (builds > 1).then(|| format!("{label}: its episodes were played by {builds} different builds")),
        ];
        caveats.into_iter().flatten()
    }

    pub fn errors(&self) -> usize {
        self.episodes.iter().filter(|episode| episode.error.is_some()).count()
    }

    /// The number of plans that each episode sampled, for the methods that do.
    pub fn samples(&self) -> Option<usize> {
        let samples = self.settings.get("samples")?.as_u64()? as usize;
        self.episodes.iter().any(|episode| episode.diagnosis.is_some()).then_some(samples)
    }
}

/// The method, with the settings that tell the run from others.
fn label(run: &Run, groups: &[Vec<Run>]) -> Result<String> {
    let defaults = Conditions::default().to_map()?;
    // A model or a suite is named wherever rows differ in it; a planner's setting only within one method.
    let peers = |name: &String| {
        let shared = !defaults.contains_key(name);
        groups.iter().map(|group| &group[0]).filter(move |other| shared || other.method == run.method)
    };
    let differs = |name, value| peers(name).any(|other| other.settings.get(name).is_some_and(|other| other != value));
    let own = run.settings.iter().filter(|&(name, value)| match MODES.contains(&name.as_str()) {
        true => defaults.get(name) != Some(value),
        false => differs(name, value),
    });
    Ok(own.sorted_by_key(|&(name, _)| name).fold(run.method.clone(), |label, (name, value)| {
        // Hashes go by the names that they were given, if those tell them apart.
        let clear =
            |given: &&Value| peers(name).all(|other| other.about[name] != **given || other.settings[name] == *value);
        match run.about.get(name).filter(clear) {
            Some(given) => format!("{label} {name}={}", text::plain(given)),
            None => format!("{label} {name}={:.16}", text::plain(value)),
        }
    }))
}

fn slim(mut episode: Episode) -> Episode {
    episode.events.retain_mut(|event| {
        match event {
            Event::Asked { prompt, answers, .. } => (*prompt, *answers) = Default::default(),
            Event::Decided { path, children, .. } => (*path, *children) = Default::default(),
            Event::Sampled { plans, tree } => {
                *tree = Vec::new();
                for plan in plans {
                    // Plans are only compared, for which a hash will do.
                    plan.sample.text = text::sha256(&plan.steps.concat());
                    plan.steps.truncate(1);
                    plan.steps.shrink_to_fit();
                }
            }
            _ => return false,
        }
        true
    });
    episode
}

pub struct Metric {
    pub name: &'static str,
    pub value: fn(&Episode) -> f64,
    pub is_rate: bool,
    pub digits: usize,
}

const fn rate(name: &'static str, value: fn(&Episode) -> f64) -> Metric {
    Metric { name, value, is_rate: true, digits: 3 }
}

const fn cost(name: &'static str, digits: usize, value: fn(&Episode) -> f64) -> Metric {
    Metric { name, value, is_rate: false, digits }
}

pub static METRICS: [Metric; 9] = [
    rate("exec", |episode| episode.exec.into()),
    rate("sr", |episode| episode.sr.into()),
    rate("sr_lenient", |episode| episode.sr_lenient.into()),
    rate("gcr", |episode| episode.gcr),
    cost("corrections", 2, |episode| episode.corrections as f64),
    cost("steps", 1, |episode| episode.steps as f64),
    cost("billed", 0, |episode| episode.tokens.billed as f64),
    cost("computed", 0, |episode| episode.tokens.computed as f64),
    cost("seconds", 2, |episode| episode.seconds),
];

impl Metric {
    pub fn over<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Estimate {
        let values: Vec<_> =
            episodes.into_iter().map(|episode| (episode.task.as_str(), (self.value)(episode))).collect();
        if self.is_rate {
            return Estimate::of_rate(&values);
        }
        let Estimate { mean, interval } = Estimate::of(&values);
        Estimate { mean, interval: interval.map(|[low, high]| [low.max(0.0), high]) }
    }

    pub fn cell<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Cell {
        Cell::Estimate(self.over(episodes), self.digits)
    }
}
