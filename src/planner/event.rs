//! The record of what a planner asked, decided and did.

use serde::{Deserialize, Serialize};

use super::{Branch, Ending, Outcome, Plan};
use crate::lm::Tokens;
use crate::world::{Failure, StepId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// One call to the model.
    Asked {
        /// The name of the prompt's template.
        phase: String,
        prompt: String,
        /// The samples, or the choices that were scored.
        answers: Vec<Answer>,
        tokens: Tokens,
        seconds: f64,
    },
    Sampled {
        plans: Vec<Plan>,
        tree: Vec<Branch>,
    },
    /// The readings of the task, the likeliest first, and the one that is chosen.
    Outcomes {
        outcomes: Vec<Child>,
        chosen: Vec<usize>,
    },
    /// The best reading is too unlikely to act on. The user may still agree to it.
    Guessed {
        program: String,
    },
    /// What became of each clause of the task.
    Concluded {
        outcomes: Vec<Outcome>,
    },
    Decided {
        /// The steps from the root to the fork.
        path: Vec<String>,
        /// The most often sampled first.
        children: Vec<Child>,
        chosen: usize,
        /// Where the children were shown in several orders: whether the pick changed with the order.
        #[serde(skip_serializing_if = "Option::is_none")]
        flipped: Option<bool>,
    },
    Step {
        action: String,
        error: Option<String>,
        /// Whether it was part of taking an earlier step back.
        undo: bool,
        /// What the agent saw before it.
        #[serde(skip_serializing_if = "Option::is_none")]
        observation: Option<String>,
    },
    /// The planner goes back over this many steps and decides again.
    Corrected {
        back: usize,
    },
    /// A step had no inverse, or its inverse failed.
    NotUndone {
        action: String,
    },
    /// Which of CoELA's five passes matched a reply to the menu. From the third on, that is close to guessing.
    Matched {
        pass: u8,
    },
    /// Progress has stopped; at this frame, in a world that counts them.
    Stalled {
        clock: Option<u32>,
    },
    /// Another policy takes over. Each goes by its template's number.
    Switched {
        from: usize,
        to: usize,
        clock: Option<u32>,
    },
    /// The reply to a question.
    Answered {
        answer: String,
    },
    /// An instruction of a household suite is over. An error leaves it without an ending.
    Ended {
        ending: Option<Ending>,
    },
    /// What the planner made of an answer, where that is not plain from its steps.
    Noted {
        note: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    pub logprob: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub action: String,
    /// How many sampled plans take it.
    pub plans: usize,
    /// Its weight, which sums to 1 over the children.
    pub probability: f64,
}

impl Event {
    pub fn step(
        action: &impl ToString,
        outcome: &Result<StepId, Failure>,
        undo: bool,
        observation: Option<String>,
    ) -> Self {
        let error = outcome.as_ref().err().map(|failure| failure.0.clone());
        Self::Step {
            action: action.to_string(),
            error,
            undo,
            observation,
        }
    }
}
