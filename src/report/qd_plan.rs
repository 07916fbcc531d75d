//! The analyses of the QD-Plan study.

use itertools::Itertools;

use super::Cell::{Count, Number, Text};
use super::analyses::{Row, mean, share};
use super::arm::Arm;
use super::metric::Metric;
use crate::experiment::episode::Episode;
use crate::planner::Event;

/// Tables 1, 2 and 4 of Xu et al. (ACM MM 2026), from the Unity simulator: the model; the rates for food, stuff and
/// both; and the tokens. LLaMA-2's figures where the paper has them.
fn paper(arm: &Arm) -> Option<(&'static str, [f64; 4])> {
    let is = |name: &str, value: serde_json::Value| {
        arm.settings.get(name).is_none_or(|own| *own == value)
    };
    let is_alike =
        is("frames", 2000.into()) && is("stall", 10.into()) && is("discoveries", false.into());
    let is_plain = is("policies", "elites".into())
        && is("recover", false.into())
        && !arm.settings.contains_key("split");
    let switch = arm
        .settings
        .get("switch")
        .and_then(|switch| switch.as_str());
    Some(match (arm.method.as_str(), switch) {
        _ if !is_alike || !is_plain => return None,
        ("rhp", _) => ("none", [0.33, 0.24, 0.28, f64::NAN]),
        ("coela", _) => ("LLaMA-2", [0.35, 0.24, 0.30, 61_500.0]),
        ("qd", Some("farthest")) => ("LLaMA-2", [0.41, 0.37, 0.39, 51_210.0]),
        ("qd", Some("never")) => ("GPT-4", [0.37, 0.25, 0.31, f64::NAN]),
        ("qd", _) => ("GPT-4", [0.44, 0.39, 0.41, f64::NAN]),
        ("react", _) => ("GPT-4", [0.21, 0.26, 0.24, f64::NAN]),
        ("reflexion", _) => ("GPT-4", [0.28, 0.26, 0.27, f64::NAN]),
        ("tot", _) => ("GPT-4", [0.14, 0.17, 0.15, f64::NAN]),
        _ => return None,
    })
}

pub fn transport(arm: &Arm) -> Option<Row> {
    let rate = Some(Metric::named("transport_rate")).filter(|rate| rate.applies(arm))?;
    let group = |name| {
        let is_in = |episode: &&Episode| episode.group.as_deref() == Some(name);
        let episodes = arm.episodes.iter().filter(is_in).collect_vec();
        Number(rate.over(arm, &episodes).mean, 2)
    };
    let average = |name, digits| (name, Number(Metric::named(name).of(arm).mean, digits));
    let stalls = |events: &[Event]| {
        events
            .iter()
            .filter(|event| matches!(event, Event::Stalled { .. }))
            .count() as f64
    };
    let ([world, rollback], (model, [food, stuff, total, tokens])) =
        (arm.modes(), paper(arm).unwrap_or(("", [f64::NAN; 4])));
    Some(vec![
        ("world", Text(world)),
        ("rollback", Text(rollback)),
        ("food", group("food")),
        ("stuff", group("stuff")),
        ("total", rate.cell(arm, rate.of(arm))),
        (
            "stalls",
            Number(
                mean(arm.episodes.iter().map(|episode| stalls(&episode.events))),
                2,
            ),
        ),
        average("switches", 2),
        average("billed", 0),
        average("computed", 0),
        ("paper_model", Text(model.into())),
        ("paper_food", Number(food, 2)),
        ("paper_stuff", Number(stuff, 2)),
        ("paper_total", Number(total, 2)),
        ("paper_tokens", Number(tokens, 0)),
    ])
}

pub fn archive(arm: &Arm) -> Option<Row> {
    let (archive, statistics) = arm
        .archive
        .as_ref()
        .map(|archive| (archive, archive.statistics()))?;
    Some(vec![
        ("written_by", Text(archive.origin.model.clone())),
        ("elites", Count(statistics.elites)),
        ("coverage", Number(statistics.coverage, 2)),
        ("best_quality", Number(statistics.best_quality, 3)),
        (
            "best_seed_quality",
            Number(statistics.best_seed_quality.unwrap_or(f64::NAN), 3),
        ),
        ("mean_quality", Number(statistics.mean_quality, 3)),
        ("search_billed", Count(statistics.tokens.billed)),
        ("search_computed", Count(statistics.tokens.computed)),
    ])
}

pub fn matching(arm: &Arm) -> Option<Row> {
    let events = arm.episodes.iter().flat_map(|episode| &episode.events);
    let passes = events
        .filter_map(|event| {
            if let Event::Matched { pass } = event {
                Some(*pass)
            } else {
                None
            }
        })
        .counts();
    let replies = Some(passes.values().sum()).filter(|&replies| replies > 0)?;
    let shares = (1..).zip(["text", "letter", "name_and_id", "any_word", "random"]);
    let shares = shares.map(|(pass, name)| {
        (
            name,
            share(passes.get(&pass).copied().unwrap_or(0), replies),
        )
    });
    Some(
        [("replies", Count(replies))]
            .into_iter()
            .chain(shares)
            .collect(),
    )
}
