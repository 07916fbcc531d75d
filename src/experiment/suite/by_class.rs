//! Suite files in TOML. Their goals name classes, so one task fits many houses.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Entry, Goal, Script, Suite, find_house, stem};
use crate::text::slug;
use crate::world::virtualhome::{Classes, Graph, Simulator, house, house_names};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    name: Option<String>,
    #[serde(default)]
    houses: Vec<String>,
    #[serde(default)]
    classes: BTreeMap<String, String>,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    name: String,
    id: Option<String>,
    /// In place of the suite's.
    houses: Option<Vec<String>>,
    #[serde(default)]
    given: Vec<String>,
    goals: Vec<String>,
    plan: Option<String>,
}

pub(super) fn parse(text: &str, name: String, folders: &[&Path]) -> Result<Suite> {
    let file: SuiteFile = toml::from_str(text)?;
    let classes = Classes::declare(&file.classes)?;
    let mut graphs = BTreeMap::new();
    let mut entries = Vec::new();
    for task in &file.tasks {
        let houses = task.houses.as_ref().unwrap_or(&file.houses);
        ensure!(
            !houses.is_empty(),
            "task \"{}\" has no house; add a line such as houses = [\"cottage\"]",
            task.name
        );
        for name in houses {
            if !graphs.contains_key(name) {
                let built_in = house_names().contains(&name.as_str());
                graphs.insert(
                    name,
                    if built_in {
                        house(name)
                    } else {
                        find_house(name, folders)
                    }?,
                );
            }
            let entry = task.build(stem(name), &graphs[name], &classes);
            entries.push(entry.with_context(|| format!("task \"{}\" in {name}", task.name))?);
        }
    }
    Ok(Suite {
        name: file.name.unwrap_or(name),
        entries,
        unscored: Vec::new(),
    })
}

impl Task {
    fn build(&self, house: String, graph: &Graph, classes: &Classes) -> Result<Entry> {
        let start = graph.arranged(&self.given, classes)?;
        let simulator = Simulator::new(&start)?;
        let mut goals = Vec::new();
        for text in &self.goals {
            goals.extend(
                Goal::by_class(text, &start, &simulator)
                    .with_context(|| format!("goal \"{text}\""))?,
            );
        }
        let gold = self
            .plan
            .as_ref()
            .map(|plan| Script::parse(plan, false).context("its plan"))
            .transpose()?;
        let id = self.id.clone().unwrap_or_else(|| slug(&self.name));
        Ok(Entry {
            id: format!("{id}@{house}"),
            task: self.name.clone(),
            description: None,
            house,
            start,
            goals,
            actions: Vec::new(),
            gold,
        })
    }
}
