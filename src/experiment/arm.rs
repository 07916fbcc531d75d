//! An arm of an experiment: one method under one set of conditions, which makes one row of results.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::case::{Cases, Scene};
use crate::planner::{Method, Rollback, Settings};
use crate::qd;
use crate::world::transport::{self, Rules};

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
    /// The scored menu, or in a household the tree, under the policies of an archive.
    Qd,
    Gold,
    Given,
    /// The goals, met by the action table alone.
    ActionTable,
    Rhp,
    Greedy,
    Random,
    Driver,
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
    pub rules: Rules,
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
            .and(self.rules.validate())
    }

    pub fn to_map(&self) -> Result<Map<String, Value>> {
        // Through text, as an f32 would otherwise get all the digits of an f64.
        Ok(serde_json::from_str(&serde_json::to_string(self)?)?)
    }
}

impl Player {
    /// The planner, for the players that have a model.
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

    /// Whether it follows an archive's policies.
    pub fn recovers(self, settings: &qd::Settings) -> bool {
        self == Self::Qd || settings.recover && self.method(false).is_some()
    }
}

impl Arm {
    /// The conditions and prompt files that the results depend on: in this kind of scene, or in any.
    pub fn reads(&self, scene: Option<&Scene>) -> Vec<&'static str> {
        let reads = |has_menu: bool| {
            let own = match (self.player.method(has_menu), self.player) {
                (Some(method), _) if has_menu => method.reads(&self.conditions.settings),
                (Some(method), _) => [
                    method.reads(&self.conditions.settings),
                    vec!["show_goals", "keep_examples"],
                ]
                .concat(),
                (None, Player::ActionTable) => vec!["show_goals", "max_corrections"],
                (None, _) => Vec::new(),
            };
            let world = if has_menu {
                &["frames", "load"][..]
            } else {
                &["protocol"]
            };
            [
                &own[..],
                world,
                if self.recovers() {
                    &qd::Settings::READS
                } else {
                    &[]
                },
            ]
            .concat()
        };
        scene.map_or_else(
            || [reads(false), reads(true)].concat(),
            |scene| reads(scene.has_menu()),
        )
    }

    /// The values of those conditions.
    pub fn settings(&self, scene: Option<&Scene>) -> Result<Map<String, Value>> {
        let reads = self.reads(scene);
        // `qd` recovers whatever the flag says.
        let counts =
            |name: &str| reads.contains(&name) && (name != "recover" || self.player != Player::Qd);
        Ok(self
            .conditions
            .to_map()?
            .into_iter()
            .filter(|(name, _)| counts(name))
            .collect())
    }

    pub fn method(&self, scene: &Scene) -> Option<Method> {
        self.player.method(scene.has_menu())
    }

    pub fn recovers(&self) -> bool {
        self.player.recovers(&self.conditions.recovery)
    }

    /// Refuses what cannot play in a suite's world.
    pub fn check(&self, cases: &Cases) -> Result<()> {
        let (
            Self {
                player, conditions, ..
            },
            scene,
        ) = (self, cases.scene());
        let (is_house, is_bridge) = (!scene.has_menu(), matches!(scene, Scene::Bridge(_)));
        let fits = match *player {
            Player::Qd => true,
            Player::Planner(method) if method.picks_from_menu() => !is_house,
            Player::Planner(Method::OutcomeTree | Method::ZeroShot | Method::Progprompt) => {
                is_house
            }
            Player::Planner(_) => !is_bridge,
            Player::Gold | Player::Given | Player::ActionTable => is_house,
            Player::Rhp => !is_house && !is_bridge,
            Player::Greedy => cases.world == transport::WORLD,
            Player::Random => !is_house,
            Player::Driver => is_bridge,
        };
        let place = if is_bridge { "a bridge to the" } else { "the" };
        ensure!(
            fits,
            "the method `{player}` cannot play in {place} {} world of {}",
            cases.world,
            cases.name
        );
        ensure!(
            *player != Player::ActionTable || conditions.show_goals,
            "the method `action-table` needs --show-goals"
        );
        let Conditions {
            protocol,
            gold_plan,
            show_goals,
            ..
        } = *conditions;
        let is_plain = protocol == Protocol::Default && !gold_plan && !show_goals;
        ensure!(
            is_house || is_plain,
            "--protocol, --gold-plan and --show-goals are for households only"
        );
        let restores = self.recovers() && conditions.recovery.rollback == Rollback::Restore;
        ensure!(
            !(restores && is_bridge),
            "a world over the bridge cannot be restored; choose another --rollback"
        );
        Ok(())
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
                .chain([Player::Rhp, Player::Greedy, Player::Random, Player::Driver])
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
            Self::Rhp => (
                "rhp",
                "The transport challenge's rule-based planner, with no model",
            ),
            Self::Greedy => (
                "greedy",
                "A transport script that takes what is nearest, with no model",
            ),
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
