//! The record of one arm on one entry of a suite.

use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;
use super::route::Route;
use crate::lm::Tokens;
use crate::planner::{Ending, Event};
use crate::qd::Behaviour;
use crate::world::Measures;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub id: String,
    pub repeat: usize,
    pub task: String,
    pub house: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The SHA-256 of the program that played it.
    pub build: String,
    /// `None` if the episode ended in an `error`.
    pub ending: Option<Ending>,
    pub error: Option<String>,
    pub exec: bool,
    pub sr: bool,
    pub sr_lenient: bool,
    pub gcr: f64,
    /// Each goal of the last instruction that was given. They are listed even if the ending earns nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goals: Vec<Verdict>,
    /// Whether the planner said that it had finished, and had not succeeded. See [`Self::is_wrong_yet_finished`].
    #[serde(default)]
    pub wrong_finished: bool,
    /// What it did wrong apart from missing goals, such as moving what it was to leave alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mistake: Option<String>,
    #[serde(flatten)]
    pub measures: Measures,
    pub corrections: usize,
    /// Of policy, for an arm that recovers from stalls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switches: Option<usize>,
    pub steps: usize,
    pub tokens: Tokens,
    /// Without the time that shared passes spent on other episodes.
    pub seconds: f64,
    /// `None` if the entry has no reference plan.
    pub reference: Option<Reference>,
    /// `None` if no plans were sampled.
    pub diagnosis: Option<Diagnosis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behaviour: Option<Behaviour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    pub events: Vec<Event>,
}

impl Episode {
    /// Worked out afresh, since older records lack `wrong_finished`.
    pub fn is_wrong_yet_finished(&self) -> bool {
        self.ending == Some(Ending::Finished) && !self.sr
    }

    /// The share of the task that is done: the world's own measure of that, or else `gcr`.
    pub fn progress(&self) -> f64 {
        self.measures.transport_rate.unwrap_or(self.gcr)
    }

    /// An id is any text, so the hash keeps names apart and the rest is only there to be read.
    pub fn file_stem(&self) -> String {
        let safe = |c: char| {
            if c.is_ascii_alphanumeric() || "@-".contains(c) {
                c
            } else {
                '_'
            }
        };
        let label: String = self.id.chars().take(80).map(safe).collect();
        format!(
            "{label}.{:.12}.{}",
            crate::text::sha256(&self.id),
            self.repeat
        )
    }
}

/// A goal, and whether it was met.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub text: String,
    pub met: bool,
}

/// The entry's reference plan, and the episode beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// For each of its steps: how many objects it names, and how many of them no earlier step named.
    pub objects: Vec<(usize, usize)>,
    /// The episode's lasting changes to objects that the reference plan does not make.
    pub side_effects: usize,
}

/// How far an episode meets its task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// Success: every goal is met.
    pub sr: bool,
    /// Every goal is met by some object of the right class, in a relation that is close enough.
    pub sr_lenient: bool,
    /// Goal-condition recall: the share of goals that are met.
    pub gcr: f64,
}

impl Score {
    /// What the score comes to after an ending: nothing, unless the planner reached its end.
    pub fn after(self, ending: Ending) -> Self {
        if ending.is_end() {
            self
        } else {
            Self::default()
        }
    }

    /// The better of two scores in each figure.
    pub fn max(self, other: Self) -> Self {
        Self {
            sr: self.sr || other.sr,
            sr_lenient: self.sr_lenient || other.sr_lenient,
            gcr: self.gcr.max(other.gcr),
        }
    }
}
