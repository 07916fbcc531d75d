//! Suite files in TOML. Their goals name classes, so one task fits many houses.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::demands::Demands;
use super::houses::{Houses, short_name};
use super::{Contents, Entry, Script};
use crate::planner::Ending;
use crate::text::{self, slug};
use crate::world::Split;
use crate::world::virtualhome::{Classes, Graph, Household};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    name: Option<String>,
    #[serde(default)]
    houses: Vec<String>,
    split: Option<Split>,
    #[serde(default)]
    only: bool,
    #[serde(default)]
    classes: BTreeMap<String, String>,
    tasks: Vec<Task>,
}

/// `houses`, `split` and `only` stand in place of the suite's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    name: String,
    id: Option<String>,
    group: Option<String>,
    houses: Option<Vec<String>>,
    split: Option<Split>,
    #[serde(default)]
    given: Vec<String>,
    #[serde(default)]
    earlier: Vec<Task>,
    #[serde(default)]
    goals: Vec<String>,
    #[serde(default)]
    leave: Vec<String>,
    only: Option<bool>,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    endings: Vec<Ending>,
    #[serde(default)]
    answer: Vec<String>,
    #[serde(default)]
    answer_lacks: Vec<String>,
    plan: Option<String>,
}

pub(super) fn parse(text: &str, source: &Houses) -> Result<Contents> {
    let file: SuiteFile = text::from_toml(text)?;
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
                graphs.insert(name, source.load(name)?);
            }
            let entry = task.build(&file, &short_name(name), &graphs[name], &classes);
            entries.push(entry.with_context(|| format!("task \"{}\" in {name}", task.name))?);
        }
    }
    Ok(Contents {
        name: file.name,
        entries,
        unscored: Vec::new(),
    })
}

impl Task {
    fn build(
        &self,
        file: &SuiteFile,
        house: &str,
        graph: &Graph,
        classes: &Classes,
    ) -> Result<Entry> {
        let id = self
            .id
            .as_deref()
            .map_or_else(|| slug(&self.name), text::nfc);
        let setting = Entry {
            id: format!("{id}@{house}"),
            house: house.into(),
            group: self.group.clone(),
            split: self.split.or(file.split),
            start: graph.arranged(&self.given, classes)?,
            ..Entry::default()
        };
        // A follow-up is checked against the house that the reference plans leave.
        let mut world = setting.household()?;
        let mut earlier = Vec::new();
        for task in &self.earlier {
            let entry = task.rehearse(file, &setting, &mut world);
            earlier.push(entry.with_context(|| format!("earlier \"{}\"", task.name))?);
        }
        Ok(Entry {
            earlier,
            ..self.instruction(file, &setting, &world)?
        })
    }

    /// The entry of this instruction alone, given in `world`.
    fn instruction(&self, file: &SuiteFile, setting: &Entry, world: &Household) -> Result<Entry> {
        let gold = match &self.plan {
            Some(plan) => Some(Script::parse(plan, &setting.start).context("its plan")?),
            None => self.goals.is_empty().then(Script::default),
        };
        let demands = Demands {
            goals: self.goals.clone(),
            leave: self.leave.clone(),
            only: self.only.unwrap_or(file.only),
            allow: self.allow.clone(),
            endings: self.endings.clone(),
            answer: self.answer.clone(),
            answer_lacks: self.answer_lacks.clone(),
        };
        let entry = Entry {
            task: self.name.clone(),
            demands: Some(demands),
            gold,
            ..setting.clone()
        };
        entry.given_in(world)
    }

    /// The entry of an earlier instruction, whose reference plan is run in `world`.
    fn rehearse(&self, file: &SuiteFile, setting: &Entry, world: &mut Household) -> Result<Entry> {
        let is_instruction_alone = self.id.is_none()
            && self.group.is_none()
            && self.houses.is_none()
            && self.split.is_none()
            && self.given.is_empty()
            && self.earlier.is_empty();
        ensure!(
            is_instruction_alone,
            "id, group, houses, split, given and earlier belong to the task; put them above [[tasks.earlier]]"
        );
        ensure!(!self.name.trim().is_empty(), "it needs a name");
        let entry = self.instruction(file, setting, world)?;
        entry.check()?;
        let gold = entry
            .gold()
            .context("it needs a `plan`, so that what follows it can be checked")?;
        gold.run(world).context("its plan")?;
        Ok(entry)
    }
}
