//! An arm of an experiment: one method under one set of conditions, which makes one row of results.

use std::fmt;
use std::sync::LazyLock;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::planner::{Method, Settings};

#[derive(Clone, Debug)]
pub struct Arm {
    /// Of its folder in a run folder.
    pub name: String,
    pub player: Player,
    pub conditions: Conditions,
}

/// Where an episode's steps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Player {
    Planner(Method),
    Gold,
    Given,
    /// The goals, met by the action table alone.
    ActionTable,
}

/// The planner's settings, and those that the planner must not know of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Conditions {
    /// How episodes are played and scored
    #[arg(long, value_enum, default_value_t)]
    pub protocol: Protocol,
    /// Add each entry's reference plan to the sampled ones; the results say so
    #[arg(long)]
    pub gold_plan: bool,
    /// Tell the planner the goals; the results say so
    #[arg(long)]
    pub show_goals: bool,
    /// Keep an example in the prompt even if it has the name of the task
    #[arg(long)]
    pub keep_examples: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// The final state counts, undoing takes real steps, and names are bound by what the agent sees
    #[default]
    Default,
    /// As Tree-Planner's code: stops on success, scores the best state, undoes for free and binds with full knowledge
    Official,
}

impl Conditions {
    pub fn to_map(&self) -> Result<Map<String, Value>> {
        // Through text, as an f32 would otherwise get all the digits of an f64.
        Ok(serde_json::from_str(&serde_json::to_string(self)?)?)
    }
}

impl Arm {
    /// The conditions and prompt files that the results depend on.
    pub fn reads(&self) -> Vec<&'static str> {
        match self.player {
            Player::Planner(method) => {
                [method.reads(&self.conditions.settings), vec!["protocol", "show_goals", "keep_examples"]].concat()
            }
            Player::ActionTable => vec!["protocol", "show_goals", "max_corrections"],
            Player::Gold | Player::Given => vec!["protocol"],
        }
    }

    /// The values of those conditions.
    pub fn settings(&self) -> Result<Map<String, Value>> {
        let reads = self.reads();
        Ok(self.conditions.to_map()?.into_iter().filter(|(name, _)| reads.contains(&name.as_str())).collect())
    }

    pub fn method(&self) -> Option<Method> {
        if let Player::Planner(method) = self.player { Some(method) } else { None }
    }
}

impl ValueEnum for Player {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Player>> = LazyLock::new(|| {
            Method::value_variants()
                .iter()
                .copied()
                .map(Player::Planner)
                .chain([Player::Gold, Player::Given, Player::ActionTable])
                .collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Planner(method) => method.to_possible_value(),
            Self::Gold => Some(PossibleValue::new("gold").help("The entry's own program, with no model")),
            Self::ActionTable => {
                Some(PossibleValue::new("action-table").help("With --show-goals: meets them with no model"))
            }
            Self::Given => Some(PossibleValue::new("given").help("The plans in --plans, with no model")),
        }
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}
