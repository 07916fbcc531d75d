//! One task in one house, and how a state of the house scores on it.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::conduct::Conduct;
use super::demands::Demands;
use super::goal::{self, Goal};
use crate::experiment::episode::{Score, Verdict};
use crate::planner::Goals;
use crate::text;
use crate::world::virtualhome::{Graph, Household, parse_steps};
use crate::world::{Action, Line, Split};

/// One task in one house.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub id: String,
    /// With `description`, all that the planner is told.
    pub task: String,
    pub description: Option<String>,
    pub house: String,
    /// The kind of task, for tables.
    pub group: Option<String>,
    /// `None` serves both splits.
    pub split: Option<Split>,
    /// The instructions that come before this one, in the same house.
    pub earlier: Vec<Entry>,
    pub limits: Limits,
    pub(super) start: Graph,
    pub(super) goals: Vec<Goal>,
    /// Where any one object of a class may serve all goals: the goals for each such object but the first.
    pub(super) other_targets: Vec<Vec<Goal>>,
    /// Verbs that must be executed, in this order; each with its alternatives.
    pub(super) actions: Vec<Vec<String>>,
    pub(super) conduct: Conduct,
    /// The phrases that `goals` and `conduct` come from, in a TOML suite.
    pub(super) demands: Option<Demands>,
    pub(super) gold: Option<Script>,
}

/// What a benchmark's own rules deny every method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// An episode that needs more steps is cut off. Failed and undoing steps count.
    pub max_steps: Option<usize>,
    /// Whether the agent can go only to a room or to what it has seen.
    pub seen_only: bool,
}

/// A plan that is written down beforehand.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub lines: Vec<Line>,
}

impl Entry {
    /// The house in its start state.
    pub fn household(&self) -> Result<Household> {
        let household = Household::new(&self.start)?;
        Ok(if self.limits.seen_only {
            household.seen_only()
        } else {
            household
        })
    }

    /// The entry when its instruction is given in `world`, which earlier instructions may have changed.
    pub(super) fn given_in(&self, world: &Household) -> Result<Self> {
        let mut entry = self.clone();
        if let Some(demands) = &self.demands {
            (entry.goals, entry.conduct) = demands.resolve(&self.start, world.simulator())?;
        }
        Ok(entry)
    }

    pub fn gold(&self) -> Option<Script> {
        self.gold.clone()
    }

    /// The goals, for the labelled mode that shows them. `world` gets a name for each of their objects.
    pub fn goals(&self, world: &mut Household) -> Goals {
        Goals {
            facts: world.wishes(&goal::one_way(&self.goals)),
            actions: self.actions.clone(),
        }
    }

    /// How far a state meets the goals. It takes no account of the way there, nor of what the planner said.
    pub fn score(&self, end: &Household) -> Score {
        let score = |goals| goal::score(goals, &self.actions, end);
        let others = self.other_targets.iter().map(|goals| score(goals));
        others.fold(score(&self.goals), Score::max)
    }

    /// Each goal as met or missed, for the target that does best.
    pub fn verdicts(&self, end: &Household) -> Vec<Verdict> {
        let targets = self.other_targets.iter().chain([&self.goals]);
        let verdicts = targets.map(|goals| goal::verdicts(goals, &self.actions, end));
        let met = |verdicts: &Vec<Verdict>| verdicts.iter().filter(|verdict| verdict.met).count();
        verdicts.max_by_key(met).unwrap_or_default()
    }

    /// SHA-256 of all that decides its scores.
    pub(super) fn digest(&self) -> String {
        let gold = self.gold.as_ref().map(Script::texts);
        // The rules are among a run's settings.
        let start = Graph {
            rules: None,
            ..self.start.clone()
        };
        let basics = text::digest(&(
            &self.id,
            &self.task,
            &self.description,
            &start,
            &self.goals,
            &self.actions,
            gold,
        ));
        let earlier: Vec<_> = self.earlier.iter().map(Self::digest).collect();
        let rest = (&self.other_targets, &self.conduct, self.limits, &earlier);
        let is_basic = self.other_targets.is_empty()
            && self.conduct == Conduct::default()
            && self.limits == Limits::default()
            && earlier.is_empty();
        // Run folders know a suite by its digest, so that of a suite which uses none of the rest must never change.
        if is_basic {
            return basics;
        }
        text::digest(&(basics, rest))
    }

    /// Whether a planner would succeed by doing nothing. It is an error if it has no goals to tell by.
    pub(crate) fn is_met_at_start(&self) -> Result<bool> {
        self.check()?;
        Ok(self.score(&self.household()?).sr)
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            !self.goals.is_empty() || !self.actions.is_empty() || self.conduct.needs_reply(),
            "it has no goals; a task that changes nothing needs `answer` or `endings`"
        );
        goal::check(&self.goals)
    }
}

impl Script {
    /// Reads one step a line, for a house in which its numbers may turn out to be node ids.
    pub(crate) fn parse(text: &str, house: &Graph) -> Result<Self> {
        Self::new(parse_steps(text)?, house)
    }

    pub(crate) fn new(lines: Vec<Line>, house: &Graph) -> Result<Self> {
        let lines = house.recognise_ids(lines)?;
        Ok(Self { lines })
    }

    /// Whether every object has a node id.
    pub fn is_by_id(&self) -> bool {
        self.lines
            .iter()
            .flat_map(Line::objects)
            .all(|(_, id)| id.is_some())
    }

    /// The steps. In a script that is by id, their numbers are the ids.
    pub fn actions(&self) -> Vec<Action> {
        let is_by_id = self.is_by_id();
        let action = |line: &Line| {
            let mut action = line.action.clone();
            for (object, id) in action.args.iter_mut().zip(&line.node_ids) {
                object.number = id.filter(|_| is_by_id).unwrap_or(object.number);
            }
            action
        };
        self.lines.iter().map(action).collect()
    }

    /// The steps as text. In a script that is by id, their numbers are the ids.
    pub(crate) fn texts(&self) -> Vec<String> {
        if self.is_by_id() {
            self.actions().iter().map(Action::to_string).collect()
        } else {
            self.lines.iter().map(Line::to_string).collect()
        }
    }

    /// Takes all its steps. It is an error if one fails.
    pub fn run(&self, world: &mut Household) -> Result<()> {
        for line in &self.lines {
            if let Err(failure) = world.step_line(line) {
                bail!("it fails at {line}: {}", failure.0);
            }
        }
        Ok(())
    }
}
