//! Iterative planning, and local and global replanning (Hu et al., ICLR 2024, section 4.1): one step a call.

use anyhow::Result;
use itertools::Itertools;
use regex_syntax::escape;
use serde_json::{Value, json};

use super::brief::Brief;
use super::outcome::Assistant;
use super::plan::{read_step, step_grammar};
use super::recipe::{IterativeRecipe, Replanning};
use super::{Agent, END, Ending, Move, Planner};
use crate::lm::Sampling;

/// Room for a step with two long names.
const STEP_TOKENS: usize = 64;

/// What follows a failed step.
#[derive(Clone, Copy, Debug)]
pub enum Replan {
    /// That step is asked for again.
    Local,
    /// All is undone, and the task starts again.
    Global,
}

pub struct Iterative<'a> {
    brief: Brief<'a>,
    assistant: Assistant,
    recipe: IterativeRecipe,
    /// Those of the present step.
    failures: Vec<Value>,
    /// The plans that were given up, each with its failure.
    attempts: Vec<Value>,
}

impl<'a> Iterative<'a> {
    pub fn new(brief: Brief<'a>, recipe: IterativeRecipe, agent: &mut Agent) -> Result<Self> {
        Ok(Self {
            assistant: Assistant::new(recipe.help, agent)?,
            brief,
            recipe,
            failures: Vec::new(),
            attempts: Vec::new(),
        })
    }

    /// The line that the model writes next.
    fn ask(&self, agent: &mut Agent) -> Result<String> {
        let (history, sights) = (agent.history(), agent.sights());
        let near = sights
            .iter()
            .filter(|(_, sight)| sight.near && !sight.held)
            .map(|(object, _)| &object.class);
        let variables = json!({
            "attempts": self.attempts, "history": history, "failures": self.failures,
            "observation": agent.observe(&history[history.len().saturating_sub(1)..]),
            "within_reach": near.dedup().collect_vec(),
        });
        // As in plan sampling, a plan has at least one step.
        let end = if history.is_empty() {
            String::new()
        } else {
            format!("|{}", escape(END))
        };
        let sampling = Sampling {
            max_tokens: STEP_TOKENS,
            grammar: self
                .recipe
                .grammar
                .then(|| step_grammar(agent.schema()) + &end),
            stop: vec!["\n".into()],
            ..Sampling::default()
        };
        Ok(self.brief.greedy(agent, "step", variables, sampling)?.text)
    }
}

impl Planner for Iterative<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let (line, history) = (self.ask(agent)?, agent.history());
        let (action, reason) = match read_step(&line, agent.schema(), self.brief.tools.embedder)? {
            Ok(Move::End) => return Ok(Some(Ending::Finished)),
            Ok(_) if history.len() == self.recipe.max_steps => {
                return Ok(Some(Ending::CutOff));
            }
            Ok(Move::Act(action)) => match self.assistant.act(&action, agent)? {
                Ok(()) => {
                    self.failures.clear();
                    return Ok(None);
                }
                Err(failure) => (action.to_string(), failure.0),
            },
            Err(error) => {
                agent.note(format!("`{line}` is not a step: {error}"));
                (line, "That is not a step.".into())
            }
        };
        let failure = json!({ "history": history, "action": action, "reason": reason });
        let Some(Replanning {
            replan,
            max_corrections,
        }) = self.recipe.replanning
        else {
            return Ok(Some(Ending::OutOfCorrections));
        };
        let (keep, shown) = match replan {
            Replan::Local => (history.len(), &mut self.failures),
            Replan::Global => (0, &mut self.attempts),
        };
        shown.push(failure);
        Ok((!agent.correct(keep, max_corrections)).then_some(Ending::OutOfCorrections))
    }
}
