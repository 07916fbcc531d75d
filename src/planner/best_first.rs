//! Best-first search (Hu et al., ICLR 2024, appendix C.5): weights on a fork's children in place of deciding.

use anyhow::Result;
use serde_json::json;

use super::brief::Brief;
use super::recipe::Guidance;
use super::tree::Fork;
use super::{Agent, Language, Move};
use crate::lm::probabilities;

pub fn weigh(
    brief: &Brief,
    guidance: Guidance,
    fork: &Fork,
    agent: &mut Agent,
) -> Result<Vec<f64>> {
    let (language, alpha) = match guidance {
        Guidance::Environment => return Ok(by_environment(fork, agent)),
        Guidance::Language { language } => (language, 1.0),
        Guidance::Hybrid { language, alpha } => (language, alpha),
    };
    let logprobs = match language {
        Language::Scored => brief.score(
            agent,
            "weigh",
            json!({ "history": fork.history }),
            &fork.lines,
        )?,
        Language::Sampled => fork
            .children
            .iter()
            .map(|(_, node)| fork.tree.logprob(*node))
            .collect(),
    };
    let both = probabilities(&logprobs)
        .into_iter()
        .zip(by_environment(fork, agent));
    Ok(both
        .map(|(language, environment)| alpha * language + (1.0 - alpha) * environment)
        .collect())
}

/// Equal shares for the children whose objects are all in sight, or for all if there is no such child.
fn by_environment(fork: &Fork, agent: &Agent) -> Vec<f64> {
    let seen = |next: &Move| {
        next.action()
            .is_none_or(|action| action.args.iter().all(|x| agent.look(x).is_some()))
    };
    let seen: Vec<_> = fork.children.iter().map(|(next, _)| seen(next)).collect();
    let any = seen.contains(&true);
    probabilities(
        &seen
            .iter()
            .map(|&seen| if seen || !any { 0.0 } else { f64::NEG_INFINITY })
            .collect::<Vec<_>>(),
    )
}
