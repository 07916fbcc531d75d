//! The record of one arm on one entry of a suite.

use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;
use crate::lm::Tokens;
use crate::planner::{Ending, Event};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub id: String,
    pub repeat: usize,
    pub task: String,
    pub house: String,
    /// The SHA-256 of the program that played it.
    pub build: String,
    /// `None` if the episode ended in an `error`.
    pub ending: Option<Ending>,
    pub error: Option<String>,
    pub exec: bool,
    pub sr: bool,
    pub sr_lenient: bool,
    pub gcr: f64,
    pub corrections: usize,
    pub steps: usize,
    pub tokens: Tokens,
    /// Without the time that shared passes spent on other episodes.
    pub seconds: f64,
    /// `None` if the entry has no reference plan.
    pub reference: Option<Reference>,
    /// `None` if no plans were sampled.
    pub diagnosis: Option<Diagnosis>,
    pub events: Vec<Event>,
}

/// The entry's reference plan, and the episode beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// For each of its steps: how many objects it names, and how many of them no earlier step named.
    pub objects: Vec<(usize, usize)>,
    /// The episode's lasting changes to objects that the reference plan does not make.
    pub side_effects: usize,
}
