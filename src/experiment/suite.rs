//! Suites: tasks in houses, with the goals and reference plans that planners never see.

mod by_class;
pub(super) mod by_id;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::goal::{self, Goal, Score};
use crate::{
    planner::Goals,
    text,
    world::{
        Action, Environment, Failure, StepId,
        virtualhome::{Graph, Household, parse_script},
    },
};

pub(super) const BUILT_IN: [(&str, &str); 3] = [
    ("household", include_str!("../../suites/household.toml")),
    (
        "household-dev",
        include_str!("../../suites/household-dev.toml"),
    ),
    (
        "household-terse",
        include_str!("../../suites/household-terse.toml"),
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
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: String,
    /// With `description`, all that the planner is told.
    pub task: String,
    pub description: Option<String>,
    pub house: String,
    start: Graph,
    goals: Vec<Goal>,
    /// Verbs that must be executed, in this order; each with its alternatives.
    actions: Vec<Vec<String>>,
    gold: Option<Script>,
}

/// A plan that is written down beforehand.
#[derive(Clone, Debug)]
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
        parse(&text, name, &folders)
            .and_then(Self::checked)
            .with_context(|| format!("cannot use the suite {name_or_path}"))
    }

    /// SHA-256 of every entry's id, task, start state, goals and reference plan.
    pub fn digest(&self) -> String {
        let digest = |Entry {
                          id,
                          task,
                          description,
                          start,
                          goals,
                          actions,
                          gold,
                          ..
                      }: &Entry| {
            text::digest(&(
                id,
                task,
                description,
                start,
                goals,
                actions,
                gold.as_ref().map(|gold| &gold.actions),
            ))
        };
        text::sha256(&self.entries.iter().map(digest).collect::<String>())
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
        Household::new(&self.start)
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

    pub fn score(&self, end: &Household) -> Score {
        goal::score(&self.goals, &self.actions, end)
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            !self.goals.is_empty() || !self.actions.is_empty(),
            "it has no goals"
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
