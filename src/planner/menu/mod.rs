//! The methods that pick one entry of a menu at a time.

mod coela;
mod react;
mod tot;

pub use coela::Coela;
pub use react::React;
pub use tot::Tot;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::brief::{Brief, joined};
use super::{Agent, Child, Ending, Event, Planner, Stall, best};
use crate::lm::{Sampling, probabilities};
use crate::text;
use crate::world::{Entry, Menu};

/// The steps that a prompt may recall.
const HISTORY: usize = 10;
/// After this many decisions that brought nothing new, the prompt says so.
const STUCK: usize = 2;

pub trait Picker {
    fn pick<'m>(&mut self, turn: &'m Turn, agent: &mut Agent) -> Result<&'m Entry>;
}

pub struct MenuPlanner<'a, P> {
    brief: Brief<'a>,
    picker: P,
    stall: Stall,
    decisions: usize,
}

impl<'a, P> MenuPlanner<'a, P> {
    pub fn new(brief: Brief<'a>, picker: P, agent: &Agent) -> Self {
        Self {
            brief,
            picker,
            stall: Stall::counting(true, agent),
            decisions: 0,
        }
    }
}

impl<P: Picker> Planner for MenuPlanner<'_, P> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let menu = agent.menu()?;
        if menu.entries.is_empty() {
            return Ok(Some(Ending::OutOfPlans));
        }
        let briefs = menu.entries.iter().map(|entry| &entry.brief).unique();
        let cheapest = |brief: &String| {
            menu.entries
                .iter()
                .filter(|entry| entry.brief == *brief)
                .min_by_key(|entry| entry.cost)
        };
        let options: Vec<_> = briefs.filter_map(cheapest).collect();
        let variables = json!({
            "goal": menu.goal, "state": menu.state, "facts": menu.facts, "stuck": self.stall.idle >= STUCK,
            "history": agent.recall(HISTORY), "is_briefed": menu.is_briefed,
            "options": options.iter().map(|entry| &entry.brief).collect_vec(),
        });
        let seed = text::seed(&format!("{} {}", self.brief.task.seed, self.decisions));
        let turn = Turn {
            brief: &self.brief,
            menu: &menu,
            options,
            variables,
            seed,
        };
        let entry = self.picker.pick(&turn, agent)?;
        // A failure is on record, and shows in the next state.
        agent.act(&entry.action).ok();
        self.stall.count(agent);
        self.decisions += 1;
        Ok(None)
    }
}

/// One decision.
pub struct Turn<'a> {
    brief: &'a Brief<'a>,
    menu: &'a Menu,
    /// One entry for each wording.
    options: Vec<&'a Entry>,
    variables: Value,
    seed: u64,
}

impl Turn<'_> {
    /// The probability of each option as what goes on from the template `<phase>.jinja`.
    fn weigh(&self, agent: &mut Agent, phase: &str, more: Value) -> Result<Vec<f64>> {
        if self.options.len() == 1 {
            return Ok(vec![1.0]);
        }
        let choices: Vec<_> = self
            .options
            .iter()
            .map(|entry| format!(" {}.", entry.brief))
            .collect();
        Ok(probabilities(&self.brief.score(
            agent,
            phase,
            self.with(more),
            &choices,
        )?))
    }

    fn take(&self, agent: &mut Agent, weights: Vec<f64>) -> &Entry {
        let (chosen, options) = (best(&weights), self.options.iter().zip(weights));
        let children = options.map(|(entry, probability)| Child {
            action: entry.brief.clone(),
            plans: 0,
            probability,
        });
        agent.record(Event::Decided {
            path: Vec::new(),
            children: children.collect(),
            chosen,
            flipped: None,
        });
        self.options[chosen]
    }

    /// One sample at CoELA's settings.
    fn write(
        &self,
        agent: &mut Agent,
        phase: &str,
        more: Value,
        max_tokens: usize,
        stop: &[&str],
    ) -> Result<String> {
        let (seed, stop) = (
            text::seed(&format!("{} {phase}", self.seed)),
            stop.iter().map(ToString::to_string).collect(),
        );
        let sampling = Sampling {
            seed,
            temperature: 0.7,
            top_p: 1.0,
            max_tokens,
            stop,
            ..Sampling::default()
        };
        Ok(self
            .brief
            .sample(agent, phase, self.with(more), &sampling)?
            .iter()
            .map(|sample| sample.text.trim())
            .collect())
    }

    fn with(&self, more: Value) -> Value {
        joined(self.variables.clone(), more)
    }
}

/// The likeliest option given the facts and the policy, if there is one.
pub struct Scored;

impl Picker for Scored {
    fn pick<'m>(&mut self, turn: &'m Turn, agent: &mut Agent) -> Result<&'m Entry> {
        let weights = turn.weigh(agent, "menu", json!({}))?;
        Ok(turn.take(agent, weights))
    }
}
