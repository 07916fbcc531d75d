//! What `--method` names: a planner with a model, or a baseline without one.

use std::fmt;
use std::sync::LazyLock;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde_json::{Map, Value};

use super::suite::Capabilities;
use super::suites::BASELINES;
use crate::planner::{Agent, Method, Planner, Task, Tools};
use crate::qd;

/// Where an episode's steps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Player {
    Planner(Method),
    /// The scored menu, or the tree where there is no menu, under the policies of an archive.
    Qd,
    Gold,
    Given,
    /// The goals, met by the action table alone.
    ActionTable,
    Baseline(&'static Baseline),
    Random,
    Driver,
    Own(Own),
}

/// A method of another crate, with its settings. As [`Player::Own`] it is played, recorded and reported like any other.
pub trait OwnMethod: Sync {
    /// Its name in run folders and tables.
    fn name(&self) -> &'static str;

    /// All that its results depend on, but for the model and the seed. A run folder refuses other values.
    fn settings(&self) -> Map<String, Value>;

    /// Whether it can play in worlds that can do this much.
    fn suits(&self, world: Capabilities) -> bool;

    fn start<'a>(
        &'a self,
        tools: Tools<'a>,
        task: &Task,
        agent: &mut Agent,
    ) -> Result<Box<dyn Planner + 'a>>;
}

#[derive(Clone, Copy)]
pub struct Own(pub &'static dyn OwnMethod);

impl PartialEq for Own {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name() && self.0.settings() == other.0.settings()
    }
}

impl Eq for Own {}

impl fmt::Debug for Own {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0.name())
    }
}

/// A player without a model that one world's suites run themselves.
#[derive(Debug, PartialEq, Eq)]
pub struct Baseline {
    pub name: &'static str,
    pub help: &'static str,
}

impl Player {
    /// The built-in planner, for the players that have one.
    pub fn method(self, has_menu: bool) -> Option<Method> {
        match self {
            Self::Planner(method) => Some(method),
            Self::Qd => Some(if has_menu {
                Method::CoelaScored
            } else {
                Method::Tree
            }),
            _ => None,
        }
    }

    pub fn has_model(self) -> bool {
        matches!(self, Self::Planner(_) | Self::Qd | Self::Own(_))
    }

    /// Whether it follows an archive's policies.
    pub fn recovers(self, settings: &qd::Settings) -> bool {
        self == Self::Qd || settings.recover && self.method(false).is_some()
    }
}

impl ValueEnum for Player {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Player>> = LazyLock::new(|| {
            Method::value_variants()
                .iter()
                .copied()
                .map(Player::Planner)
                .chain([Player::Qd, Player::Gold, Player::Given, Player::ActionTable])
                .chain(BASELINES.map(Player::Baseline))
                .chain([Player::Random, Player::Driver])
                .collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Planner(method) => return method.to_possible_value(),
            Self::Qd => (
                "qd",
                "QD-Plan: follows a policy of an archive, and switches on a stall",
            ),
            Self::Gold => ("gold", "The entry's own program, with no model"),
            Self::Given => ("given", "The plans in --plans, with no model"),
            Self::ActionTable => (
                "action-table",
                "With --show-goals: meets them with no model",
            ),
            Self::Baseline(baseline) => (baseline.name, baseline.help),
            Self::Own(Own(method)) => (method.name(), "A method of another crate"),
            Self::Random => ("random", "Any entry of the menu, with no model"),
            Self::Driver => ("driver", "The outside policy of a bridge, left alone"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value()
            .map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}
