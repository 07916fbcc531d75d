//! Tree of Thoughts (Yao et al., NeurIPS 2023), two actions deep. The model proposes and values them; nothing is tried.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::{Picker, Turn};
use crate::lm::probabilities;
use crate::planner::Agent;
use crate::world::Entry;

const BREADTH: usize = 3;

pub struct Tot;

impl Picker for Tot {
    fn pick<'m>(&mut self, turn: &'m Turn, agent: &mut Agent) -> Result<&'m Entry> {
        let propose = |agent: &mut Agent, plan: &[&String]| {
            let weights = turn.weigh(agent, "tot", json!({ "plan": plan, "valuing": false }))?;
            anyhow::Ok(
                (0..weights.len())
                    .sorted_by(|&a, &b| weights[b].total_cmp(&weights[a]))
                    .take(BREADTH),
            )
        };
        // An action is worth as much as the best plan that it starts.
        let mut values = vec![f64::NEG_INFINITY; turn.options.len()];
        for first in propose(agent, &[])? {
            for second in propose(agent, &[&turn.options[first].brief])? {
                let plan = [first, second].map(|option| &turn.options[option].brief);
                let (variables, verdicts) = (
                    turn.with(json!({ "plan": plan, "valuing": true })),
                    [" good", " bad"],
                );
                let good = probabilities(&turn.brief.score(
                    agent,
                    "tot",
                    variables,
                    &verdicts.map(String::from),
                )?)[0];
                values[first] = values[first].max(good.max(f64::MIN_POSITIVE).ln());
            }
        }
        Ok(turn.take(agent, probabilities(&values)))
    }
}
