//! An arm of an experiment: one method under one set of conditions, which makes one row of results.

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::player::{Own, Player};
use super::suites::WorldSettings;
use crate::planner::{Rollback, Settings};
use crate::{qd, text};

#[derive(Clone, Debug)]
pub struct Arm {
    /// Of its folder in a run folder.
    pub name: String,
    pub player: Player,
    pub conditions: Conditions,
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
    #[command(flatten)]
    #[serde(flatten)]
    pub recovery: qd::Settings,
    #[command(flatten)]
    #[serde(flatten)]
    pub world: WorldSettings,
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
    pub fn validate(&self) -> Result<()> {
        self.settings
            .validate()
            .and(self.recovery.validate())
            .and(self.world.validate())
    }

    /// Whether they ask for something that only a suite with goals can give.
    pub(super) fn uses_goals(&self) -> bool {
        self.protocol != Protocol::Default || self.gold_plan || self.show_goals
    }
}

impl Arm {
    /// What the player is given of the conditions, in a world with a menu or without one.
    pub fn settings(&self, has_menu: bool) -> Result<Map<String, Value>> {
        let conditions = &self.conditions;
        let mut given = Map::new();
        if let Some(method) = self.player.method(has_menu) {
            given = method.given(&conditions.settings)?;
            if method.takes_gold_plan() {
                given.insert("gold_plan".into(), conditions.gold_plan.into());
            }
        } else if self.player == Player::ActionTable {
            given = text::to_map(&conditions.settings.solving())?;
            given.insert("show_goals".into(), conditions.show_goals.into());
        } else if let Player::Own(Own(method)) = self.player {
            given = method.settings();
        }
        // These two change what a planner with a model is told of its task.
        if self.player.has_model() && !has_menu {
            given.insert("show_goals".into(), conditions.show_goals.into());
            given.insert("keep_examples".into(), conditions.keep_examples.into());
        }
        if self.recovers() {
            given.extend(text::to_map(&conditions.recovery)?);
            given.extend(text::to_map(&conditions.settings.stalling())?);
        }
        // `qd` recovers whatever the flag says.
        if self.player == Player::Qd {
            given.remove("recover");
        }
        Ok(given)
    }

    /// The conditions that its results depend on in one suite or another.
    pub fn settings_in_any_suite(&self) -> Result<Map<String, Value>> {
        let mut read = text::to_map(&self.conditions.world)?;
        read.extend(self.settings(false)?);
        read.extend(self.settings(true)?);
        let mut settings = text::to_map(&self.conditions)?;
        settings.retain(|name, _| name == "protocol" || read.contains_key(name));
        Ok(settings)
    }

    pub fn recovers(&self) -> bool {
        self.player.recovers(&self.conditions.recovery)
    }

    /// Whether it has the simulator put the world back when it switches policies.
    pub fn restores(&self) -> bool {
        self.recovers() && self.conditions.recovery.rollback == Rollback::Restore
    }
}
