//! Planners. They see a [`LanguageModel`](crate::lm::LanguageModel) and an
//! [`Environment`](crate::world::Environment), and so neither tensors nor goals.

mod action_tree;
mod agent;
mod plan;
mod prompts;
mod tree;

pub use action_tree::{ActionTree, Move, NodeId};
pub use agent::{Agent, Child, Event};
pub use plan::{Plan, grammar};
pub use prompts::Prompts;
pub use tree::{Settings, Tools, TreePlanner};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub trait Planner {
    /// Makes one decision and acts on it. Returns the ending once there is nothing more to do.
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>>;

    fn run(&mut self, agent: &mut Agent) -> Result<Ending> {
        loop {
            if let Some(ending) = self.advance(agent)? {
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
    /// The plan that was followed breaks off where sampling ran out of tokens.
    CutOff,
    /// Every plan failed, or none was usable.
    OutOfPlans,
}
