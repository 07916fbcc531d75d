//! The analyses of the Tree-Planner study: costs, samples, failures and decisions.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Cell::{Count, Number, Text};
use super::analyses::{Row, mean, pairs, share};
use super::arm::Arm;
use crate::experiment::diagnosis::Cause;
use crate::experiment::episode::{Episode, Score};
use crate::planner::{Ending, Event, Plan};

pub fn tokens(arm: &Arm, price: Option<f64>) -> Row {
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

pub fn phases(arm: &Arm) -> Vec<Row> {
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

/// A tree against each step-by-step method among `arms`.
pub fn break_even(tree: &Arm, arms: &[Arm]) -> Vec<Row> {
    let Some(samples) = tree.samples() else {
        return Vec::new();
    };
    arms.iter()
        .filter(|other| other.settings.contains_key("step.jinja"))
        .filter_map(|other| break_even_with(tree, samples, other))
        .collect()
}

/// A further plan costs the mean of those sampled. All else is taken to stay as it is.
fn break_even_with(tree: &Arm, samples: usize, other: &Arm) -> Option<Row> {
    let pairs = pairs(tree, other)?;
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
pub fn sample_counts(arm: &Arm) -> Vec<usize> {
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
pub fn over_samples(arm: &Arm, n: usize, value: fn(&Score) -> f64, best: bool) -> f64 {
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

pub fn samples(arm: &Arm) -> Vec<Row> {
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

pub fn failures(arm: &Arm) -> Row {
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

pub fn decisions(arm: &Arm) -> Option<Row> {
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

pub fn successes(arm: &Arm) -> Row {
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
