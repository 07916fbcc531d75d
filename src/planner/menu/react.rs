//! ReAct (Yao et al., ICLR 2023): a thought, then a choice. Reflexion (Shinn et al., NeurIPS 2023) adds a lesson at
//! each stall, here within the episode and with no reset.

use anyhow::Result;
use serde_json::json;

use super::{Picker, Turn};
use crate::planner::{Agent, Event, Stall};
use crate::world::Entry;

const THOUGHT_TOKENS: usize = 40;
/// Reflexion's memory.
const LESSONS: usize = 3;

#[derive(Default)]
pub struct React {
    /// `None` for plain ReAct.
    stall: Option<Stall>,
    /// The decisions with no progress that make a stall.
    patience: usize,
    lessons: Vec<String>,
    has_acted: bool,
}

impl React {
    pub fn reflecting(stall: Stall, patience: usize) -> Self {
        Self {
            stall: Some(stall),
            patience,
            ..Self::default()
        }
    }
}

impl Picker for React {
    fn pick<'m>(&mut self, turn: &'m Turn, agent: &mut Agent) -> Result<&'m Entry> {
        if let Some(stall) = self.stall.as_mut().filter(|_| self.has_acted) {
            stall.count(agent);
            if stall.idle >= self.patience {
                stall.restart(agent);
                agent.record(Event::Stalled {
                    clock: turn.menu.clock(),
                });
                self.lessons.push(turn.write(
                    agent,
                    "reflect",
                    json!({}),
                    THOUGHT_TOKENS,
                    &["\n", "."],
                )?);
            }
        }
        self.has_acted = true;
        let lessons = &self.lessons[self.lessons.len().saturating_sub(LESSONS)..];
        let thought = turn.write(
            agent,
            "react",
            json!({ "lessons": lessons, "thought": null }),
            THOUGHT_TOKENS,
            &["\n"],
        )?;
        let weights = turn.weigh(
            agent,
            "react",
            json!({ "lessons": lessons, "thought": thought }),
        )?;
        Ok(turn.take(agent, weights))
    }
}
