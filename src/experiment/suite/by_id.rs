//! The JSON format `virtualhome-suite/1`, whose goals name node ids. Keys that are not read here are ignored.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Entry, Goal, Script, Suite, Unscored, find_house};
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
    pub unscored: Vec<Unscored>,
    pub entries: Vec<EntryFile>,
    /// Houses by name, which then need no file.
    #[serde(default)]
    pub graphs: BTreeMap<String, Graph>,
}

#[derive(Deserialize, Serialize)]
pub struct EntryFile {
    pub id: String,
    pub task: String,
    pub description: Option<String>,
    pub scene: String,
    pub setup: Option<Setup>,
    pub goals: Vec<GoalFile>,
    pub program: Option<Vec<String>>,
    pub program_bound: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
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
}

pub(super) fn parse(text: &str, name: String, folders: &[&Path]) -> Result<Suite> {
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
            ..built
        });
    }
    Ok(Suite {
        name: file.name.unwrap_or(name),
        entries,
        unscored: file.unscored,
    })
}

impl EntryFile {
    pub fn build(&self, scene: &Graph) -> Result<Entry> {
        let start = scene.patched(self.setup.as_ref().unwrap_or(&Setup::default()))?;
        let house = Simulator::new(&start)?;
        let (mut goals, mut actions) = (Vec::new(), Vec::new());
        for goal in &self.goals {
            let (fact, also) = match goal {
                GoalFile::State { id, state } => (Fact::State(*id, *state), None),
                GoalFile::Relation {
                    from_id,
                    relation,
                    to_id,
                    also,
                } => (Fact::Edge(*from_id, *relation, *to_id), also.as_deref()),
                GoalFile::Action { verbs } => {
                    ensure!(
                        !verbs.is_empty(),
                        "a goal that requires an action needs at least one verb"
                    );
                    actions.push(verbs.iter().map(|name| verb(name)).collect::<Result<_>>()?);
                    continue;
                }
            };
            let goal = Goal::exact(fact, also.unwrap_or_default(), &start, &house)?;
            if !goals.contains(&goal) {
                goals.push(goal);
            }
        }
        let programs = [(&self.program_bound, true), (&self.program, false)];
        let program = programs.into_iter().find_map(|(steps, node_ids)| {
            Some((steps.as_ref().filter(|steps| !steps.is_empty())?, node_ids))
        });
        let gold = program
            .map(|(steps, node_ids)| {
                Script::parse(&steps.join("\n"), node_ids).context("its program")
            })
            .transpose()?;
        let Self {
            id,
            task,
            description,
            scene,
            ..
        } = self;
        let (id, task, description, house) =
            (id.clone(), task.clone(), description.clone(), scene.clone());
        Ok(Entry {
            id,
            task,
            description,
            house,
            start,
            goals,
            actions,
            gold,
        })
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
