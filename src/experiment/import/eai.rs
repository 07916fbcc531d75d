//! The VirtualHome tasks of the Embodied Agent Interface (Li et al., NeurIPS 2024), with its human-labelled goals.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Deserialize;
use zip::ZipArchive;

use super::{GoalFile, Import, Limits, Program, files};
use crate::text;
use crate::world::virtualhome::{Graph, Relation, State};

const GOALS: &str = "task_state_LTL_formula_accurate.json";
const ADVICE: &str =
    "give the wheel from `pip download --no-deps eai-eval==1.0.5`, or the folder it unpacks to";

/// By scene, task and program.
type Labels = BTreeMap<String, BTreeMap<String, BTreeMap<String, Label>>>;

#[derive(Deserialize)]
struct Label {
    vh_goal: Goals,
}

#[derive(Deserialize)]
struct Goals {
    goal: Vec<Condition>,
    /// Each is some verbs with `|` between them.
    actions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Condition {
    State {
        id: u32,
        state: State,
    },
    Edge {
        from_id: u32,
        relation_type: Relation,
        to_id: u32,
    },
}

/// Reads the `eai-eval` wheel or its unpacked folder.
pub fn eai(source: &Path) -> Result<Import> {
    if source.is_dir() {
        let names = files(source)?
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        return read(source, names, || {
            Ok(|name: &str| text::read(Path::new(name)))
        });
    }
    let open = || {
        let file =
            File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
        ZipArchive::new(file)
            .with_context(|| format!("{} is not a whole wheel; {ADVICE}", source.display()))
    };
    let names = open()?
        .file_names()
        .map(|name| Ok(name?.into_owned()))
        .collect::<Result<_>>()?;
    read(source, names, || {
        open().map(|mut wheel| move |name: &str| text::read_from(wheel.by_name(name)?, name))
    })
}

/// `open` gives each thread a reader of the files in `names`.
fn read<R>(source: &Path, names: Vec<String>, open: impl Fn() -> Result<R> + Sync) -> Result<Import>
where
    R: FnMut(&str) -> Result<String>,
{
    let file_name = |name: &str| {
        name.rsplit(['/', '\\'])
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let by_name: BTreeMap<_, _> = names.iter().map(|name| (file_name(name), name)).collect();
    let path = |name: &str| {
        by_name
            .get(name)
            .with_context(|| format!("{} has no {name}; {ADVICE}", source.display()))
    };
    let labels: Labels = serde_json::from_str(&open()?(path(GOALS)?)?)
        .with_context(|| format!("{GOALS} is damaged"))?;
    let labels: BTreeMap<_, _> = labels
        .values()
        .flat_map(BTreeMap::values)
        .flatten()
        .collect();

    let programs = by_name
        .keys()
        .filter_map(|name| name.strip_prefix("file")?.strip_suffix(".txt"));
    let mut ids: Vec<_> = programs
        .chain(labels.keys().map(|id| id.as_str()))
        .collect();
    ids.sort_unstable();
    ids.dedup();
    let program = |reader: &mut Result<R>, id: &str| {
        let Label { vh_goal } = labels
            .get(&id.to_owned())
            .context("EAI labels no goals for it")?;
        let reader = reader
            .as_mut()
            .map_err(|error| anyhow::anyhow!("{error:#}"))?;
        let start = Graph::from_json(&reader(path(&format!("file{id}.json"))?)?)?;
        let mut program = Program::new(
            id,
            "scene_1",
            &reader(path(&format!("file{id}.txt"))?)?,
            start,
            vh_goal.to_file(),
        )?;
        program.entry.literal_goals = true;
        Ok(program)
    };
    let programs = ids
        .par_iter()
        .map_init(&open, |reader, &id| (id.into(), program(reader, id)))
        .collect();
    Ok(Import {
        name: "eai".into(),
        show_descriptions: true,
        limits: Limits::default(),
        programs,
    })
}

impl Goals {
    fn to_file(&self) -> Vec<GoalFile> {
        let conditions = self.goal.iter().map(|condition| match *condition {
            Condition::State { id, state } => GoalFile::State { id, state },
            Condition::Edge {
                from_id,
                relation_type,
                to_id,
            } => GoalFile::relation(from_id, relation_type, to_id),
        });
        let actions = self
            .actions
            .iter()
            .map(|verbs| verbs.split('|').map(String::from).collect());
        conditions
            .chain(actions.map(|verbs| GoalFile::Action { verbs }))
            .collect()
    }
}
