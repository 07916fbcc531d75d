//! The record of what an episode's sampled plans were worth.

use serde::{Deserialize, Serialize};

use super::episode::Score;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Each plan's score if it alone were followed: 0 unless it runs to its end.
    pub plans: Vec<Score>,
    /// The decisions at which some children, but not all, lay on a correct plan, and those that took such a child.
    pub critical: usize,
    pub right: usize,
    /// `None` for a success.
    pub cause: Option<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoCorrectPlan,
    /// A correct plan was in the tree.
    Deciding,
    /// A plan would have met the goals, but for the world's formalities or for its choice among objects of one class.
    World,
}
