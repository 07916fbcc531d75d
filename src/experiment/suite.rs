//! A suite of any world, as the runner sees it.

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::arm::{Arm, Conditions};
use super::play::Play;
use super::player::{Own, Player};
use crate::world::Split;

/// Cases, and for each a world and its scorer.
pub trait Suite: Sync {
    /// What is known of the suite before any episode is played.
    fn catalog(&self) -> &Catalog;

    /// All that its worlds and its scorer take from the conditions. It goes on the run's record.
    fn settings(&self, conditions: &Conditions) -> Result<Map<String, Value>>;

    /// What a run's record should tell a reader of it, beyond its name.
    fn about(&self) -> Map<String, Value> {
        Map::new()
    }

    /// Sets up the world of the case at this index of the catalog, lets `play` act in it, and ends `play` with the
    /// score. It is an error only if the world cannot be set up.
    fn play(&self, index: usize, play: &mut Play) -> Result<()>;
}

/// What a suite holds, and who can play it.
pub struct Catalog {
    pub name: String,
    /// The kind of world, such as `household`. Policies are written for one kind.
    pub world: String,
    /// SHA-256 of all that defines the cases.
    pub digest: String,
    pub cases: Vec<Case>,
    /// What an import had to leave out.
    pub unscored: Vec<Unscored>,
    pub capabilities: Capabilities,
    pub scoring: Scoring,
    /// The players without a model that can play it.
    pub baselines: Vec<Player>,
}

/// What a suite's worlds can do beyond acting and seeing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    pub verbs: bool,
    pub menu: bool,
    pub domain: bool,
    pub restore: bool,
}

/// What a suite judges an episode by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scoring {
    /// The planner stops by itself, and is held to goals that it has not seen.
    Goals,
    /// The world ends the episode, and gives its own measures.
    Measures,
}

/// One task in one place.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub id: String,
    /// What the planner is told, unless the suite says otherwise. Episodes of one task count as one in intervals.
    pub task: String,
    pub house: String,
    /// The kind of task, for tables.
    pub group: Option<String>,
    /// `None` serves both for evaluation and for `evolve`.
    pub split: Option<Split>,
}

/// A task that could not be scored, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unscored {
    pub id: String,
    pub reason: String,
}

impl Catalog {
    /// The cases of a split, each with its index.
    pub fn of(&self, split: Split) -> impl Iterator<Item = (usize, &Case)> {
        let cases = self.cases.iter().enumerate();
        cases.filter(move |(_, case)| case.split.is_none_or(|own| own == split))
    }

    /// Refuses a suite with no cases, or with cases that their ids cannot tell apart.
    pub fn check_ids(&self) -> Result<()> {
        let mut seen = FxHashSet::default();
        for Case { id, .. } in &self.cases {
            ensure!(!id.trim().is_empty(), "each entry needs an id");
            ensure!(seen.insert(id), "two entries have the id {id}; rename one");
        }
        ensure!(!seen.is_empty(), "it has no tasks");
        Ok(())
    }

    /// Refuses an arm that cannot play this suite.
    pub fn admit(&self, arm: &Arm) -> Result<()> {
        let player = &arm.player;
        let conditions = &arm.conditions;
        let fits = match (player, player.method(self.capabilities.menu)) {
            (Player::Own(Own(method)), _) => method.suits(self.capabilities),
            (_, Some(method)) => self.capabilities.suit(method),
            (_, None) => self.baselines.contains(player),
        };
        ensure!(
            fits,
            "the method `{player}` cannot play in the {} world of {}",
            self.world,
            self.name
        );
        ensure!(
            *player != Player::ActionTable || conditions.show_goals,
            "the method `action-table` needs --show-goals"
        );
        ensure!(
            self.scoring == Scoring::Goals || !conditions.uses_goals(),
            "--protocol, --gold-plan and --show-goals need a suite with goals, which {} is not",
            self.name
        );
        ensure!(
            self.capabilities.restore || !arm.restores(),
            "the world of {} cannot be restored; choose another --rollback",
            self.name
        );
        Ok(())
    }
}

impl Capabilities {
    fn suit(self, method: crate::planner::Method) -> bool {
        use crate::planner::Method;
        match method {
            Method::OutcomeTree | Method::ZeroShot | Method::Progprompt => self.domain,
            _ if method.picks_from_menu() => self.menu,
            _ => self.verbs,
        }
    }
}
