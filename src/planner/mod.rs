//! Planners. They see a [`LanguageModel`](crate::lm::LanguageModel) and an
//! [`Environment`](crate::world::Environment), and so neither tensors nor goals.

mod action_tree;
mod agent;
mod best_first;
mod brief;
mod deciding;
mod english;
mod event;
mod iterative;
mod menu;
mod method;
mod outcome;
mod plan;
mod progprompt;
mod prompts;
mod recipe;
mod rhp;
mod script;
mod settings;
mod similar;
mod stall;
mod tree;
mod zero_shot;

pub use action_tree::{ActionTree, Branch, END, Move, NodeId};
pub use agent::{Agent, Rollback};
pub use brief::{Goals, Task, Tools};
pub use event::{Answer, Child, Event};
pub use method::Method;
pub use outcome::{GoalPlanner, Memory, Outcome, Status};
pub(crate) use plan::any_of;
pub use plan::{Plan, grammar};
pub use prompts::{Example, Prompts};
pub use recipe::{Solving, Stalling};
pub use rhp::rhp;
pub use script::Script;
pub use settings::{Language, Lever, Rule, Settings, Weights};
pub use stall::Stall;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub trait Planner {
    /// Makes one decision and acts on it. Returns the ending once there is nothing more to do.
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>>;

    fn run(&mut self, agent: &mut Agent) -> Result<Ending> {
        loop {
            let ending = self.advance(agent)?;
            if let Some(ending) = agent.is_over().then_some(Ending::Finished).or(ending) {
                return Ok(ending);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// A plan was followed to its end, which does not mean that the task is done.
    Finished,
    /// A step failed and no correction was left.
    OutOfCorrections,
    /// The plan that was followed breaks off at the limit of tokens or steps.
    CutOff,
    /// Every plan failed, or none was usable.
    OutOfPlans,
    /// The planner declined the task and did nothing.
    Refused,
    /// The planner reached its end, and says that a part of the task does not hold.
    Incomplete,
}

impl Ending {
    /// Whether the planner reached its end within its limits, so that the final state is scored.
    pub fn is_end(self) -> bool {
        matches!(self, Self::Finished | Self::Incomplete)
    }
}

/// The index of the highest score, and the first among equals.
fn best(scores: &[f64]) -> usize {
    (0..scores.len())
        .min_by(|&a, &b| scores[b].total_cmp(&scores[a]))
        .unwrap_or(0)
}
