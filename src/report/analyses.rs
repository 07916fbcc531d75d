//! The analyses, each as a table.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::Cell::{self, Count, Number, Text};
use super::arm::Arm;
use super::metric::{METRICS, Metric};
use super::{Estimate, Report, Table, qd_plan};
use crate::experiment::diagnosis::Cause;
use crate::experiment::episode::{Episode, Score};
use crate::planner::{Ending, Event, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Analysis {
    /// Means per episode, with 95% intervals clustered by task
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

impl Report {
    pub fn table(&self, analysis: Analysis) -> Table {
        let rows = |(index, arm): (usize, &Arm)| {
            let rows = match analysis {
                Analysis::Lengths | Analysis::Failures | Analysis::Successes
                    if !arm.has_goals() =>
                {
                    Vec::new()
                }
                Analysis::Main => vec![self.main(arm)],
                Analysis::Paired => self.paired(index).into_iter().collect(),
                Analysis::Tokens => vec![tokens(arm, self.price)],
                Analysis::Phases => phases(arm),
                Analysis::BreakEven => self
                    .arms
                    .iter()
                    .filter_map(|other| break_even(arm, other))
                    .collect(),
                Analysis::Samples => samples(arm),
                Analysis::Lengths => self.lengths(arm),
                Analysis::Houses => {
                    self.split(arm, "house", |episode| episode.house.clone(), String::clone)
                }
                Analysis::Groups => self.groups(arm),
                Analysis::Objects => return self.objects(index),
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
            };
            rows.into_iter()
                .map(|row| [vec![("method", Text(arm.label.clone()))], row].concat())
                .collect()
        };
        Table(self.arms.iter().enumerate().flat_map(rows).collect())
    }

    fn metrics(&self) -> impl Iterator<Item = &'static Metric> {
        METRICS
            .iter()
            .filter(|metric| self.arms.iter().any(|arm| metric.is_shown(arm)))
    }

    fn main(&self, arm: &Arm) -> Row {
        let is_used = |mode: &usize| self.arms.iter().any(|arm| !arm.modes()[*mode].is_empty());
        let modes = (0..2)
            .filter(is_used)
            .map(|mode| (["world", "rollback"][mode], Text(arm.modes()[mode].clone())));
        let counts = [
            ("episodes", Count(arm.episodes.len())),
            ("errors", Count(arm.errors())),
        ];
        modes
            .chain(counts)
            .chain(
                self.metrics()
                    .map(|metric| (metric.name, metric.cell(&arm.episodes))),
            )
            .collect()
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
                .metrics()
                .take_while(|metric| metric.name != "steps")
                .map(|metric| (metric.name, metric.cell(episodes.iter().copied())));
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
        let first = self
            .arms
            .iter()
            .position(|other| same_suite(other, &self.arms[index]));
        let (arm, against) = (
            &self.arms[index],
            &self.arms[self.against.or(first).filter(|&other| other != index)?],
        );
        let pairs = pairs(arm, against)?;
        let differences = self.metrics().map(|metric| {
            let values = pairs.iter().filter_map(|(a, b)| {
                Some((a.task.as_str(), (metric.value)(a)? - (metric.value)(b)?))
            });
            (
                metric.name,
                Cell::Estimate(Estimate::of(&values.collect_vec()), metric.digits),
            )
        });
        Some(
            [
                ("minus", Text(against.label.clone())),
                ("episodes", Count(pairs.len())),
            ]
            .into_iter()
            .chain(differences)
            .collect(),
        )
    }

    /// It depends on the suite alone, so it is given for the first row of each.
    fn objects(&self, index: usize) -> Vec<Row> {
        let arms = self
            .arms
            .iter()
            .enumerate()
            .filter(|(_, other)| same_suite(other, &self.arms[index]))
            .collect_vec();
        let entries = arms
            .iter()
            .flat_map(|(_, arm)| &arm.episodes)
            .unique_by(|episode| &episode.id);
        let plans = entries
            .filter(|_| arms[0].0 == index)
            .filter_map(|episode| episode.reference.as_ref());
        let steps = plans
            .flat_map(|plan| plan.objects.iter().enumerate())
            .into_group_map();
        let row = |(step, plans): (usize, Vec<&(usize, usize)>)| {
            let (named, new) = plans.iter().fold((0, 0), |sums, counts| {
                (sums.0 + counts.0, sums.1 + counts.1)
            });
            vec![
                ("suite", Text(self.arms[index].suite.clone())),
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
fn pairs<'a>(a: &'a Arm, b: &'a Arm) -> Option<Vec<(&'a Episode, &'a Episode)>> {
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

fn tokens(arm: &Arm, price: Option<f64>) -> Row {
    let billed = mean(
        arm.episodes
            .iter()
            .map(|episode| episode.tokens.billed as f64),
    );
    let computed = mean(
        arm.episodes
            .iter()
            .map(|episode| episode.tokens.computed as f64),
    );
    let mut row = vec![
        ("billed", Number(billed, 0)),
        ("computed", Number(computed, 0)),
        ("ratio", Number(billed / computed, 1)),
    ];
    if let Some(cost) = price.map(|price| billed * price / 1e6) {
        row.extend([
            ("episode_cost", Number(cost, 4)),
            ("total_cost", Number(cost * arm.episodes.len() as f64, 2)),
        ]);
    }
    row
}

fn phases(arm: &Arm) -> Vec<Row> {
    let mut sums: BTreeMap<_, [f64; 4]> = BTreeMap::new();
    for event in arm.episodes.iter().flat_map(|episode| &episode.events) {
        if let Event::Asked {
            phase,
            tokens,
            seconds,
            ..
        } = event
        {
            let call = [1.0, tokens.billed as f64, tokens.computed as f64, *seconds];
            sums.entry(phase)
                .or_default()
                .iter_mut()
                .zip(call)
                .for_each(|(sum, value)| *sum += value);
        }
    }
    let row = |(phase, sums): (&String, [f64; 4])| {
        let means = [("calls", 1), ("billed", 0), ("computed", 0), ("seconds", 2)]
            .into_iter()
            .zip(sums);
        let means = means
            .map(|((name, digits), sum)| (name, Number(sum / arm.episodes.len() as f64, digits)));
        [("phase", Text(phase.clone()))]
            .into_iter()
            .chain(means)
            .collect()
    };
    sums.into_iter().map(row).collect()
}

/// The first `count` plans that an episode sampled. A gold plan comes after all of them.
fn plans(episode: &Episode, count: usize) -> impl Iterator<Item = &Plan> {
    let sampled = episode.events.iter().filter_map(|event| {
        if let Event::Sampled { plans, .. } = event {
            Some(plans)
        } else {
            None
        }
    });
    sampled.flatten().take(count)
}

/// A further plan costs the mean of those sampled. All else is taken to stay as it is.
fn break_even(tree: &Arm, other: &Arm) -> Option<Row> {
    let (samples, pairs) = (
        tree.samples()?,
        pairs(tree, other).filter(|_| other.settings.contains_key("step.jinja"))?,
    );
    let plan = mean(
        pairs
            .iter()
            .flat_map(|(episode, _)| plans(episode, samples))
            .map(|plan| plan.sample.tokens as f64),
    );
    let slack = mean(
        pairs
            .iter()
            .map(|(tree, other)| other.tokens.billed as f64 - tree.tokens.billed as f64),
    );
    Some(vec![
        ("against", Text(other.label.clone())),
        ("tokens_a_plan", Number(plan, 1)),
        (
            "break_even_n",
            Number((samples as f64 + slack / plan).max(0.0), 0),
        ),
    ])
}

/// The N at which the curves over N are taken.
pub(super) fn sample_counts(arm: &Arm) -> Vec<usize> {
    let steps = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000].into_iter();
    arm.samples()
        .map(|samples| {
            steps
                .take_while(|&n| n < samples)
                .chain([samples])
                .collect()
        })
        .unwrap_or_default()
}

/// The best or the mean score of the first `n` plans. An episode that sampled nothing counts as a failure here too.
pub(super) fn over_samples(arm: &Arm, n: usize, value: fn(&Score) -> f64, best: bool) -> f64 {
    mean(arm.episodes.iter().map(|episode| {
        let values = episode
            .diagnosis
            .iter()
            .flat_map(|diagnosis| &diagnosis.plans)
            .take(n)
            .map(value);
        if best {
            values.fold(0.0, f64::max)
        } else {
            values.sum::<f64>() / n as f64
        }
    }))
}

fn samples(arm: &Arm) -> Vec<Row> {
    let row = |n: usize| {
        let over = |value, best| Number(over_samples(arm, n, value, best), 3);
        let distinct = |episode| {
            plans(episode, n)
                .filter(|plan| !plan.steps.is_empty())
                .unique_by(|plan| &plan.sample.text)
        };
        vec![
            ("n", Count(n)),
            ("best_gcr", over(|score| score.gcr, true)),
            ("mean_gcr", over(|score| score.gcr, false)),
            ("best_sr", over(|score| score.sr.into(), true)),
            ("mean_sr", over(|score| score.sr.into(), false)),
            (
                "distinct",
                Number(
                    mean(
                        arm.episodes
                            .iter()
                            .map(|episode| distinct(episode).count() as f64),
                    ),
                    1,
                ),
            ),
        ]
    };
    sample_counts(arm).into_iter().map(row).collect()
}

fn failures(arm: &Arm) -> Row {
    let failed = arm
        .episodes
        .iter()
        .filter(|episode| !episode.sr)
        .collect_vec();
    let ended = |ending| {
        Count(
            failed
                .iter()
                .filter(|episode| episode.ending == ending)
                .count(),
        )
    };
    let causes = failed
        .iter()
        .filter_map(|episode| episode.diagnosis.as_ref()?.cause)
        .collect_vec();
    let caused = |cause| {
        share(
            causes.iter().filter(|&&other| other == cause).count(),
            causes.len(),
        )
    };
    vec![
        ("failed", Count(failed.len())),
        ("goals_not_met", ended(Some(Ending::Finished))),
        ("incomplete", ended(Some(Ending::Incomplete))),
        ("out_of_corrections", ended(Some(Ending::OutOfCorrections))),
        ("cut_off", ended(Some(Ending::CutOff))),
        ("out_of_plans", ended(Some(Ending::OutOfPlans))),
        ("refused", ended(Some(Ending::Refused))),
        ("errors", ended(None)),
        ("no_correct_plan", caused(Cause::NoCorrectPlan)),
        ("deciding", caused(Cause::Deciding)),
        ("world", caused(Cause::World)),
    ]
}

fn decisions(arm: &Arm) -> Option<Row> {
    arm.samples()?;
    let diagnoses = arm
        .episodes
        .iter()
        .filter_map(|episode| episode.diagnosis.as_ref());
    let (critical, right) = diagnoses.fold((0, 0), |sums, one| {
        (sums.0 + one.critical, sums.1 + one.right)
    });
    let events = arm.episodes.iter().flat_map(|episode| &episode.events);
    let flips = events.filter_map(|event| {
        if let Event::Decided { flipped, .. } = event {
            Some(*flipped)
        } else {
            None
        }
    });
    Some(vec![
        ("forks", Count(flips.clone().count())),
        ("critical", Count(critical)),
        ("right", share(right, critical)),
        (
            "flipped_by_order",
            Number(mean(flips.flatten().map(f64::from)), 3),
        ),
    ])
}

fn successes(arm: &Arm) -> Row {
    let successes = arm.episodes.iter().filter(|episode| episode.sr_lenient);
    let successes = successes
        .filter_map(|episode| Some((episode, episode.reference.as_ref()?)))
        .collect_vec();
    let steps = mean(successes.iter().map(|(episode, _)| episode.steps as f64));
    let gold = mean(successes.iter().map(|(_, plan)| plan.objects.len() as f64));
    vec![
        ("lenient_successes", Count(successes.len())),
        ("steps", Number(steps, 1)),
        ("gold_steps", Number(gold, 1)),
        ("ratio", Number(steps / gold, 2)),
        (
            "side_effects",
            Number(
                mean(successes.iter().map(|(_, plan)| plan.side_effects as f64)),
                2,
            ),
        ),
    ]
}
