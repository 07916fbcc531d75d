//! The analyses, each as a table.

use std::collections::{BTreeMap, HashMap};

use itertools::{Itertools, izip};
use serde_json::Value;

use super::Cell::{self, Count, Number, Text};
use super::arm::Arm;
use super::metric::{METRICS, Metric};
use super::tree_planner::{break_even, decisions, failures, phases, samples, successes, tokens};
use super::{Report, Table, qd_plan};
use crate::experiment::episode::Episode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Analysis {
    /// Means per episode, with 95% intervals clustered by task or house
    Main,
    /// Each row less the first (or --against), on the episodes that both have
    Paired,
    /// Billed and computed tokens, and their cost at --price
    Tokens,
    /// Calls, tokens and time by the phase of the method
    Phases,
    /// The N at which a tree is billed as much as each step-by-step method
    BreakEven,
    /// Best and mean scores of the first N sampled plans, and how many differ
    Samples,
    /// By the length of the reference plan
    Lengths,
    /// By house
    Houses,
    /// By the kind of task, in a suite that names kinds
    Groups,
    /// The share of new objects at each step of the reference plans
    Objects,
    /// How episodes ended, and why those with a tree failed
    Failures,
    /// How often a fork was decided for a correct plan
    Decisions,
    /// What successes took, beside the reference plans
    Successes,
    /// Transport rates by task, beside those of the QD-Plan paper
    Transport,
    /// The archive behind each row that switches policies
    Archive,
    /// Which pass matched CoELA's replies to the menu
    Matching,
    /// The episodes that were asked for and have not been played
    Missing,
}

pub(super) type Row = Vec<(&'static str, Cell)>;

/// What all the rows of a table go by, worked out once.
struct Tabulation<'a> {
    report: &'a Report,
    /// Those that some row shows.
    metrics: Vec<&'static Metric>,
    /// Whether some row has each of [`Arm::modes`].
    modes: [bool; 2],
    has_trained_on: bool,
    /// The rows of each suite.
    suites: HashMap<Option<&'a Value>, Vec<usize>>,
}

impl Report {
    /// Where rows played different episodes, those of one set stand together, and the column `set` names it.
    pub fn table(&self, analysis: Analysis) -> Table {
        let tabulation = Tabulation::new(self);
        let mut rows = Vec::new();
        for set in &self.sets {
            for &index in &set.arms {
                let mut start = Row::new();
                if analysis != Analysis::Objects {
                    start.push(("method", Text(self.arms[index].label.clone())));
                    start.extend((self.sets.len() > 1).then(|| ("set", Text(set.name.clone()))));
                }
                let own = tabulation.rows(analysis, index).into_iter();
                rows.extend(own.map(|row| [start.clone(), row].concat()));
            }
        }
        Table(rows)
    }
}

impl<'a> Tabulation<'a> {
    fn new(report: &'a Report) -> Self {
        let arms = &report.arms;
        let is_shown = |metric: &&Metric| arms.iter().any(|arm| metric.is_shown(arm));
        let suites = arms.iter().map(|arm| arm.settings.get("suite"));
        Self {
            report,
            metrics: METRICS.iter().filter(is_shown).collect(),
            modes: [0, 1].map(|mode| arms.iter().any(|arm| !arm.modes()[mode].is_empty())),
            has_trained_on: arms.iter().any(|arm| arm.trained_on() > 0),
            suites: suites.zip(0..).into_group_map(),
        }
    }

    fn rows(&self, analysis: Analysis, index: usize) -> Vec<Row> {
        let arms = &self.report.arms;
        let arm = &arms[index];
        match analysis {
            Analysis::Lengths | Analysis::Failures | Analysis::Successes if !arm.has_goals() => {
                Vec::new()
            }
            Analysis::Main => vec![self.main(arm)],
            Analysis::Paired => self.paired(index).into_iter().collect(),
            Analysis::Tokens => vec![tokens(arm, self.report.price)],
            Analysis::Phases => phases(arm),
            Analysis::BreakEven => break_even(arm, arms),
            Analysis::Samples => samples(arm),
            Analysis::Lengths => self.lengths(arm),
            Analysis::Houses => {
                self.split(arm, "house", |episode| episode.house.clone(), String::clone)
            }
            Analysis::Groups => self.groups(arm),
            Analysis::Objects => self.objects(index),
            Analysis::Failures => vec![failures(arm)],
            Analysis::Decisions => decisions(arm).into_iter().collect(),
            Analysis::Successes => vec![successes(arm)],
            Analysis::Transport => qd_plan::transport(arm).into_iter().collect(),
            Analysis::Archive => qd_plan::archive(arm).into_iter().collect(),
            Analysis::Matching => qd_plan::matching(arm).into_iter().collect(),
            Analysis::Missing => arm
                .missing
                .iter()
                .map(|(id, repeat)| vec![("id", Text(id.clone())), ("repeat", Count(*repeat))])
                .collect(),
        }
    }

    /// The rows that have this row's suite.
    fn peers(&self, index: usize) -> &[usize] {
        &self.suites[&self.report.arms[index].settings.get("suite")]
    }

    fn main(&self, arm: &Arm) -> Row {
        let mut row = Row::new();
        for (name, mode, is_used) in izip!(["world", "rollback"], arm.modes(), self.modes) {
            row.extend(is_used.then_some((name, Text(mode))));
        }
        row.push(("episodes", Count(arm.episodes.len())));
        row.push(("errors", Count(arm.errors())));
        if self.has_trained_on {
            row.push(("trained_on", Count(arm.trained_on())));
        }
        for metric in &self.metrics {
            row.push((metric.name, metric.cell(arm, metric.of(arm))));
        }
        row
    }

    fn lengths(&self, arm: &Arm) -> Vec<Row> {
        // The paper's bins. Entries with no reference plan come last.
        let bin = |episode: &Episode| {
            episode
                .reference
                .as_ref()
                .map_or(4, |plan| (plan.objects.len().saturating_sub(1) / 5).min(3))
        };
        self.split(arm, "length", bin, |&bin| {
            ["1-5", "6-10", "11-15", "16+", "unknown"][bin].into()
        })
    }

    fn groups(&self, arm: &Arm) -> Vec<Row> {
        if arm.episodes.iter().all(|episode| episode.group.is_none()) {
            return Vec::new();
        }
        let group = |episode: &Episode| episode.group.clone().unwrap_or_default();
        self.split(arm, "group", group, String::clone)
    }

    fn split<K: Ord>(
        &self,
        arm: &Arm,
        name: &'static str,
        key: fn(&Episode) -> K,
        show: fn(&K) -> String,
    ) -> Vec<Row> {
        let mut groups: BTreeMap<K, Vec<&Episode>> = BTreeMap::new();
        arm.episodes
            .iter()
            .for_each(|episode| groups.entry(key(episode)).or_default().push(episode));
        let row = |(key, episodes): (K, Vec<&Episode>)| {
            let metrics = self
                .metrics
                .iter()
                .take_while(|metric| metric.name != "steps")
                .map(|metric| (metric.name, metric.cell(arm, metric.over(arm, &episodes))));
            [
                (name, Text(show(&key))),
                ("episodes", Count(episodes.len())),
            ]
            .into_iter()
            .chain(metrics)
            .collect()
        };
        groups.into_iter().map(row).collect()
    }

    fn paired(&self, index: usize) -> Option<Row> {
        // With several suites, each has its own first row.
        let other = self.report.against.unwrap_or(self.peers(index)[0]);
        let arm = &self.report.arms[index];
        let against = &self.report.arms[other];
        let pairs = pairs(arm, against).filter(|_| other != index)?;
        let mut row = vec![
            ("minus", Text(against.label.clone())),
            ("episodes", Count(pairs.len())),
        ];
        for metric in &self.metrics {
            row.push((metric.name, metric.cell(arm, metric.less(arm, &pairs))));
        }
        Some(row)
    }

    /// It depends on the suite alone, so it is given for the first row of each.
    fn objects(&self, index: usize) -> Vec<Row> {
        let arms = &self.report.arms;
        let peers = self.peers(index);
        if peers[0] != index {
            return Vec::new();
        }
        let plans = peers
            .iter()
            .flat_map(|&peer| &arms[peer].episodes)
            .unique_by(|episode| &episode.id)
            .filter_map(|episode| episode.reference.as_ref());
        let steps = plans
            .flat_map(|plan| plan.objects.iter().enumerate())
            .into_group_map();
        let row = |(step, plans): (usize, Vec<&(usize, usize)>)| {
            let (named, new) = plans.iter().fold((0, 0), |sums, counts| {
                (sums.0 + counts.0, sums.1 + counts.1)
            });
            vec![
                ("suite", Text(arms[index].suite.clone())),
                ("step", Count(step + 1)),
                ("plans", Count(plans.len())),
                ("new_objects", share(new, named)),
            ]
        };
        steps.into_iter().sorted().map(row).collect()
    }
}

fn same_suite(a: &Arm, b: &Arm) -> bool {
    a.settings.get("suite") == b.settings.get("suite")
}

/// The episodes that two arms have in common, if any.
pub(super) fn pairs<'a>(a: &'a Arm, b: &'a Arm) -> Option<Vec<(&'a Episode, &'a Episode)>> {
    let others: HashMap<_, _> = b
        .episodes
        .iter()
        .map(|episode| ((&episode.id, episode.repeat), episode))
        .collect();
    let pairs = a
        .episodes
        .iter()
        .filter_map(|episode| Some((episode, *others.get(&(&episode.id, episode.repeat))?)));
    Some(pairs.collect_vec()).filter(|pairs| same_suite(a, b) && !pairs.is_empty())
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub(super) fn share(part: usize, whole: usize) -> Cell {
    Number(part as f64 / whole as f64, 3)
}
