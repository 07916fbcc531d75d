//! The JSON format `virtualhome-suite/1`, whose goals name node ids. Keys that are not read here are ignored.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::goal::Goal;
use super::{Contents, Entry, Limits, Script, Unscored, find_house};
use crate::world::class_name;
use crate::world::virtualhome::{Fact, Graph, Relation, Setup, Simulator, State, verbs};

pub const FORMAT: &str = "virtualhome-suite/1";

#[derive(Deserialize, Serialize)]
pub struct SuiteFile {
    pub format: Option<String>,
    pub name: Option<String>,
    /// Whether planners are told the entries' descriptions.
    #[serde(default)]
    pub show_descriptions: bool,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub unscored: Vec<Unscored>,
    pub entries: Vec<EntryFile>,
    /// Houses by name, which then need no file.
    #[serde(default)]
    pub graphs: BTreeMap<String, Graph>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct EntryFile {
    pub id: String,
    pub task: String,
    pub description: Option<String>,
    pub scene: String,
    pub group: Option<String>,
    pub setup: Option<Setup>,
    pub goals: Vec<GoalFile>,
    pub program: Option<Vec<String>>,
    pub program_bound: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum GoalFile {
    State {
        id: u32,
        state: State,
    },
    Relation {
        from_id: u32,
        relation: Relation,
        to_id: u32,
        also: Option<Vec<Relation>>,
    },
    Action {
        verbs: Vec<String>,
    },
    /// So many things of a class are on or in the target, which is one object of its class for all of an entry's goals.
    AtTarget {
        class: String,
        relation: Relation,
        target: String,
        count: usize,
    },
    /// That same object is in a state.
    TargetState {
        target: String,
        state: State,
    },
}

pub(super) fn parse(text: &str, folders: &[&Path]) -> Result<Contents> {
    let file: SuiteFile =
        serde_json::from_str(text).with_context(|| format!("it is not in the format {FORMAT}"))?;
    crate::text::check_format(file.format.as_deref().unwrap_or(FORMAT), &[FORMAT])?;
    let mut scenes = file.graphs;
    let mut entries = Vec::new();
    for entry in &file.entries {
        if !scenes.contains_key(&entry.scene) {
            scenes.insert(entry.scene.clone(), find_house(&entry.scene, folders)?);
        }
        let built = entry
            .build(&scenes[&entry.scene])
            .with_context(|| format!("entry {}", entry.id))?;
        entries.push(Entry {
            description: built.description.filter(|_| file.show_descriptions),
            limits: file.limits,
            ..built
        });
    }
    Ok(Contents {
        name: file.name,
        entries,
        unscored: file.unscored,
    })
}

impl EntryFile {
    pub fn build(&self, scene: &Graph) -> Result<Entry> {
        let start = scene
            .patched(self.setup.as_ref().unwrap_or(&Setup::default()))?
            .completed(None)?;
        let house = Simulator::new(&start)?;
        let mut goals_by_target = Vec::new();
        for target in self.targets(&start)? {
            goals_by_target.push(self.goals(target, &start, &house)?);
        }
        Ok(Entry {
            id: self.id.clone(),
            task: self.task.clone(),
            description: self.description.clone(),
            house: self.scene.clone(),
            group: self.group.clone(),
            start,
            goals: goals_by_target.remove(0),
            other_targets: goals_by_target,
            actions: self.actions()?,
            gold: self.gold().context("its program")?,
            ..Entry::default()
        })
    }

    /// The objects that may serve as the target. Where no goal has one, any single number does.
    fn targets(&self, start: &Graph) -> Result<Vec<u32>> {
        let classes = self.goals.iter().filter_map(|goal| match goal {
            GoalFile::AtTarget { target, .. } | GoalFile::TargetState { target, .. } => {
                Some(class_name(target))
            }
            _ => None,
        });
        let class = match &classes.unique().collect_vec()[..] {
            [] => return Ok(vec![0]),
            [class] => class.clone(),
            classes => bail!("its goals have several targets: {}", classes.join(", ")),
        };
        let ids = start.ids_of(&class).collect_vec();
        ensure!(!ids.is_empty(), "the house has no {class} for its goals");
        Ok(ids)
    }

    fn goals(&self, target: u32, start: &Graph, house: &Simulator) -> Result<Vec<Goal>> {
        let mut goals = Vec::new();
        for goal in &self.goals {
            let new = match goal {
                GoalFile::State { id, state } => {
                    vec![Goal::exact(Fact::State(*id, *state), &[], start, house)?]
                }
                GoalFile::Relation {
                    from_id,
                    relation,
                    to_id,
                    also,
                } => {
                    let fact = Fact::Edge(*from_id, *relation, *to_id);
                    let also = also.as_deref().unwrap_or_default();
                    vec![Goal::exact(fact, also, start, house)?]
                }
                GoalFile::AtTarget {
                    class,
                    relation,
                    count,
                    ..
                } => Goal::at_target(&class_name(class), *relation, target, *count, start)?,
                GoalFile::TargetState { state, .. } => {
                    vec![Goal::only(Fact::State(target, *state))]
                }
                GoalFile::Action { .. } => Vec::new(),
            };
            if !new.iter().any(|goal| goals.contains(goal)) {
                goals.extend(new);
            }
        }
        Ok(goals)
    }

    fn actions(&self) -> Result<Vec<Vec<String>>> {
        let mut actions = Vec::new();
        for goal in &self.goals {
            if let GoalFile::Action { verbs } = goal {
                ensure!(
                    !verbs.is_empty(),
                    "a goal that requires an action needs at least one verb"
                );
                actions.push(verbs.iter().map(|name| verb(name)).try_collect()?);
            }
        }
        Ok(actions)
    }

    fn gold(&self) -> Result<Option<Script>> {
        for (program, node_ids) in [(&self.program_bound, true), (&self.program, false)] {
            if let Some(steps) = program.as_ref().filter(|steps| !steps.is_empty()) {
                return Script::parse(&steps.join("\n"), node_ids).map(Some);
            }
        }
        Ok(None)
    }
}

/// A verb in the spelling of the action table.
fn verb(name: &str) -> Result<String> {
    let known = verbs()
        .into_iter()
        .find(|verb| verb.name.eq_ignore_ascii_case(name.trim()));
    Ok(known
        .with_context(|| format!("a goal requires the verb \"{name}\", which does not exist"))?
        .name)
}

impl GoalFile {
    /// Leniently, the other hand will do, and so will `on` for `in`.
    pub fn relation(from_id: u32, relation: Relation, to_id: u32) -> Self {
        let pairs = [
            [Relation::HoldsLh, Relation::HoldsRh],
            [Relation::On, Relation::Inside],
        ];
        let also = pairs
            .into_iter()
            .filter(|pair| pair.contains(&relation))
            .flatten()
            .filter(|&other| other != relation);
        Self::Relation {
            from_id,
            relation,
            to_id,
            also: Some(also.collect()),
        }
    }
}
