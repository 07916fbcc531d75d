//! A planner's body: the world it acts in, and the record of what it did there.

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::world::{Action, Environment, Failure, Schema, StepId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Sampled {
        plans: Vec<Plan>,
    },
    /// The children of a fork, in the order that the prompt lists them.
    Decided {
        children: Vec<Child>,
        chosen: usize,
    },
    Step {
        action: String,
        error: Option<String>,
        /// Whether it was part of taking an earlier step back.
        undo: bool,
    },
    /// The planner goes back over this many steps and decides again.
    Corrected {
        back: usize,
    },
    /// A step had no inverse, or its inverse failed.
    NotUndone {
        action: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub action: String,
    /// How many sampled plans take it.
    pub plans: usize,
    pub logprob: f64,
    /// Sums to 1 over the children.
    pub probability: f64,
}

pub struct Agent<'a> {
    world: &'a mut dyn Environment,
    listener: &'a mut dyn FnMut(Event),
}

impl<'a> Agent<'a> {
    /// `listener` hears of each event as it happens.
    pub fn new(world: &'a mut dyn Environment, listener: &'a mut dyn FnMut(Event)) -> Self {
        Self { world, listener }
    }

    pub fn schema(&self) -> &Schema {
        self.world.schema()
    }

    pub fn observe(&self, focus: &[Action]) -> String {
        self.world.observe(focus)
    }

    pub fn record(&mut self, event: Event) {
        (self.listener)(event);
    }

    pub fn act(&mut self, action: &Action) -> Result<StepId, Failure> {
        self.step(action, false)
    }

    /// Takes a step back by real actions, as far as that works.
    pub fn undo(&mut self, action: &Action, step: StepId) {
        let inverse = self.world.inverse(step);
        if !inverse.is_some_and(|inverse| inverse.iter().all(|action| self.step(action, true).is_ok())) {
            self.record(Event::NotUndone { action: action.to_string() });
        }
    }

    fn step(&mut self, action: &Action, undo: bool) -> Result<StepId, Failure> {
        let outcome = self.world.step(action);
        self.record(Event::step(action, &outcome, undo));
        outcome
    }
}

impl Event {
    pub fn step(action: &Action, outcome: &Result<StepId, Failure>, undo: bool) -> Self {
        Self::Step { action: action.to_string(), error: outcome.as_ref().err().map(|failure| failure.0.clone()), undo }
    }
}
