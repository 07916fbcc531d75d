//! The record of one arm on one entry of a suite.

use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;
use crate::lm::Tokens;
use crate::planner::{Ending, Event};
use crate::qd::Behaviour;
use crate::world::Measures;
use crate::world::transport::{Body, Floor, Kind, Point, Scenario, Visit};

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

/// The entry's reference plan, and the episode beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// For each of its steps: how many objects it names, and how many of them no earlier step named.
    pub objects: Vec<(usize, usize)>,
    /// The episode's lasting changes to objects that the reference plan does not make.
    pub side_effects: usize,
}

/// Where a transport episode went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub floor: Floor,
    pub targets: Vec<Point>,
    pub containers: Vec<Point>,
    pub visits: Vec<Visit>,
}

impl Route {
    pub(super) fn new(scenario: &Scenario, body: &Body) -> Self {
        let [targets, containers] = [Kind::Target, Kind::Container].map(|kind| {
            scenario
                .things
                .iter()
                .filter(|thing| thing.kind == kind)
                .map(|thing| thing.item.position)
                .collect()
        });
        Self {
            floor: scenario.map.floor.clone(),
            targets,
            containers,
            visits: body.route().into(),
        }
    }
}
