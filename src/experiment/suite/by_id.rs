//! The JSON format `virtualhome-suite/1`, whose goals name node ids. Keys that are not read here are ignored.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Entry, Goal, Gold, Suite, find_house};
use crate::world::virtualhome::{Fact, Graph, Relation, Setup, Simulator, State};

const FORMAT: &str = "virtualhome-suite/1";

#[derive(Deserialize)]
struct SuiteFile {
    format: Option<String>,
    name: Option<String>,
    entries: Vec<EntryFile>,
}

#[derive(Deserialize)]
struct EntryFile {
    id: String,
    task: String,
    scene: String,
    setup: Option<Setup>,
    goals: Vec<GoalFile>,
    program: Option<Vec<String>>,
    program_bound: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum GoalFile {
    State { id: u32, state: State },
    Relation { from_id: u32, relation: Relation, to_id: u32, also: Option<Vec<Relation>> },
}

pub(super) fn parse(text: &str, name: String, folders: &[&Path]) -> Result<Suite> {
    let file: SuiteFile = serde_json::from_str(text).with_context(|| format!("it is not in the format {FORMAT}"))?;
    let format = file.format.as_deref().unwrap_or(FORMAT);
    ensure!(format == FORMAT, "its format is \"{format}\", and only {FORMAT} can be read");
    let mut scenes = FxHashMap::default();
    let mut entries = Vec::new();
    for entry in &file.entries {
        if !scenes.contains_key(&entry.scene) {
            scenes.insert(&entry.scene, find_house(&entry.scene, folders)?);
        }
        entries.push(entry.build(&scenes[&entry.scene]).with_context(|| format!("entry {}", entry.id))?);
    }
    Ok(Suite { name: file.name.unwrap_or(name), entries })
}

impl EntryFile {
    fn build(&self, scene: &Graph) -> Result<Entry> {
        let start = scene.patched(self.setup.as_ref().unwrap_or(&Setup::default()))?;
        let house = Simulator::new(&start)?;
        let mut goals = Vec::new();
        for goal in &self.goals {
            let (fact, also) = match goal {
                GoalFile::State { id, state } => (Fact::State(*id, *state), None),
                GoalFile::Relation { from_id, relation, to_id, also } => {
                    (Fact::Edge(*from_id, *relation, *to_id), also.as_deref())
                }
            };
            let goal = Goal::exact(fact, also.unwrap_or_default(), &start, &house)?;
            if !goals.contains(&goal) {
                goals.push(goal);
            }
        }
        let programs = [(&self.program_bound, true), (&self.program, false)];
        let program = programs
            .into_iter()
            .find_map(|(steps, node_ids)| Some((steps.as_ref().filter(|steps| !steps.is_empty())?, node_ids)));
        let gold = program
            .map(|(steps, node_ids)| Gold::parse(&steps.join("\n"), node_ids).context("its program"))
            .transpose()?;
        Ok(Entry { id: self.id.clone(), task: self.task.clone(), house: self.scene.clone(), start, goals, gold })
    }
}
