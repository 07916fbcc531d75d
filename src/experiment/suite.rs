//! Suites: tasks in houses, with the goals and reference plans that planners never see.

mod by_class;
pub(super) mod by_id;
mod demands;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::conduct::Conduct;
use super::goal::{self, Goal, Score};
use crate::{
    planner::Goals,
    text,
    world::{
        Action, Environment, Failure, Split, StepId,
        virtualhome::{Graph, Household, parse_script},
    },
};

use demands::Demands;

const INSTRUCTIONS: &str = "instructions";
const INSTRUCTIONS_DEV: &str = "instructions-dev";

pub(super) const BUILT_IN: [(&str, &str); 5] = [
    ("household", include_str!("../../suites/household.toml")),
    (
        "household-dev",
        include_str!("../../suites/household-dev.toml"),
    ),
    (
        "household-terse",
        include_str!("../../suites/household-terse.toml"),
    ),
    (INSTRUCTIONS, include_str!("../../suites/instructions.toml")),
    (
        INSTRUCTIONS_DEV,
        include_str!("../../suites/instructions-dev.toml"),
    ),
];

#[derive(Clone, Debug)]
pub struct Suite {
    pub name: String,
    pub entries: Vec<Entry>,
    /// What an import had to leave out.
    pub unscored: Vec<Unscored>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unscored {
    pub id: String,
    pub reason: String,
}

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
    start: Graph,
    pub(super) goals: Vec<Goal>,
    /// Where any one object of a class may serve all goals: the goals for each such object but the first.
    other_targets: Vec<Vec<Goal>>,
    /// Verbs that must be executed, in this order; each with its alternatives.
    actions: Vec<Vec<String>>,
    pub(super) conduct: Conduct,
    /// The phrases that `goals` and `conduct` come from, in a TOML suite.
    demands: Option<Demands>,
    gold: Option<Script>,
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
    pub actions: Vec<Action>,
    /// Whether its numbers are node ids, for [`Household::step_by_id`].
    pub node_ids: bool,
}

impl Suite {
    /// Loads a built-in suite, a suite file, or a `virtualhome-suite/1` file.
    /// Houses are looked for in `scenes` or, without it, beside the file and in `upstream/scenes` there.
    pub fn load(name_or_path: &str, scenes: Option<&Path>) -> Result<Self> {
        let path = Path::new(name_or_path);
        let text = text::built_in_or_file("suite", name_or_path, &BUILT_IN)?;
        let beside = path
            .parent()
            .filter(|folder| *folder != Path::new(""))
            .unwrap_or(Path::new("."));
        let upstream = beside.join("upstream/scenes");
        let folders = scenes.map_or_else(|| vec![beside, &upstream], |scenes| vec![scenes]);
        let name = stem(name_or_path);
        let parse = if text::is_json(path, &text) {
            by_id::parse
        } else {
            by_class::parse
        };
        let mut suite = parse(&text, name, &folders)
            .and_then(Self::checked)
            .with_context(|| format!("cannot use the suite {name_or_path}"))?;
        // The dev tasks have a file of their own, so that tuning needs no look at the test tasks.
        if name_or_path == INSTRUCTIONS {
            for mut entry in Self::load(INSTRUCTIONS_DEV, None)?.entries {
                entry.split = Some(Split::Train);
                suite.entries.push(entry);
            }
        }
        Ok(suite)
    }

    /// SHA-256 of all that decides the entries' scores.
    pub fn digest(&self) -> String {
        text::sha256(&self.entries.iter().map(Entry::digest).collect::<String>())
    }

    fn checked(self) -> Result<Self> {
        check_ids(self.entries.iter().map(|entry| &entry.id[..]))?;
        for entry @ Entry { id, task, .. } in &self.entries {
            ensure!(!task.trim().is_empty(), "entry \"{id}\" needs a task");
            entry.check().with_context(|| format!("entry {id}"))?;
        }
        Ok(self)
    }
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

    fn digest(&self) -> String {
        let gold = self.gold.as_ref().map(|gold| &gold.actions);
        let basics = text::digest(&(
            &self.id,
            &self.task,
            &self.description,
            &self.start,
            &self.goals,
            &self.actions,
            gold,
        ));
        let earlier: Vec<_> = self.earlier.iter().map(Self::digest).collect();
        let rest = (&self.other_targets, &self.conduct, self.limits, earlier);
        // Run folders know a suite by its digest, which therefore stays the same for one that uses none of the rest.
        if rest
            == (
                &Vec::new(),
                &Conduct::default(),
                Limits::default(),
                Vec::new(),
            )
        {
            return basics;
        }
        text::digest(&(basics, rest))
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
    /// Tries one of its actions.
    pub fn step(&self, action: &Action, world: &mut Household) -> Result<StepId, Failure> {
        if self.node_ids {
            world.step_by_id(action)
        } else {
            world.step(action)
        }
    }

    /// A script that gives a node id after every dot, as upstream's do, is run by those ids.
    pub(super) fn parse(script: &str, node_ids: bool) -> Result<Self> {
        let lines = parse_script(script)?;
        let node_ids = node_ids
            || lines
                .iter()
                .flat_map(|line| &line.node_ids)
                .all(Option::is_some);
        let actions = lines.into_iter().map(|mut line| {
            for (object, id) in line.action.args.iter_mut().zip(line.node_ids) {
                object.number = id.filter(|_| node_ids).unwrap_or(object.number);
            }
            line.action
        });
        Ok(Self {
            actions: actions.collect(),
            node_ids,
        })
    }
}

/// Those of a suite in any world.
pub(super) fn check_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = FxHashSet::default();
    for id in ids {
        ensure!(!id.trim().is_empty(), "each entry needs an id");
        ensure!(seen.insert(id), "two entries have the id {id}; rename one");
    }
    ensure!(!seen.is_empty(), "it has no tasks");
    Ok(())
}

/// Loads a house file from the first folder that has it, with or without its extension.
fn find_house(name: &str, folders: &[&Path]) -> Result<Graph> {
    let mut paths = folders
        .iter()
        .flat_map(|folder| ["", ".json", ".toml"].map(|end| folder.join(format!("{name}{end}"))));
    let path = paths.find(|path| path.is_file()).with_context(|| {
        let folders = folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect::<Vec<_>>()
            .join(" or ");
        format!("there is no house \"{name}\" in {folders}; give its folder with --scenes")
    })?;
    Graph::load(&path)
}

/// A file's name without its folder and extension.
pub(super) fn stem(path: &str) -> String {
    Path::new(path)
        .file_stem()
        .map_or(path.into(), |stem| stem.to_string_lossy().into_owned())
}
