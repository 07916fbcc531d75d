//! WAH-NL's task files, played under ReAcTree's rules (Choi et al., arXiv 2511.02424).

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::{EntryFile, GoalFile, Import, Limits, Program};
use crate::text;
use crate::world::class_name;
use crate::world::virtualhome::{Graph, Relation, State};

const REACTREE: Limits = Limits {
    max_steps: Some(199),
    seen_only: true,
};

#[derive(Deserialize)]
struct Task {
    task_id: u32,
    task_name: String,
    env_id: u32,
    init_graph: Graph,
    init_room: String,
    /// A count for each predicate, such as `on_apple_coffeetable` or `turnOn_dishwasher`.
    task_goal: BTreeMap<String, usize>,
    nl_instructions: Vec<String>,
    /// Marks a stand-in for the official file, whose scenes were drawn afresh.
    #[serde(default)]
    rebuilt: bool,
}

/// What to call each class.
type Names = BTreeMap<String, String>;

/// Each task gets its first instruction. `names` is a JSON object such as `{"coffeetable": "coffee table"}`.
pub fn wah(file: &Path, names: Option<&Path>) -> Result<Import> {
    let tasks: Vec<Task> = serde_json::from_str(&text::read(file)?)
        .with_context(|| format!("{} is not a list of WAH-NL tasks", file.display()))?;
    ensure!(!tasks.is_empty(), "{} has no tasks", file.display());
    if let Some(id) = tasks.iter().map(Task::id).duplicates().next() {
        bail!("{} has the task {id} twice", file.display());
    }
    let names: Names = names.map(text::read_json).transpose()?.unwrap_or_default();
    let is_rebuilt = tasks.iter().any(|task| task.rebuilt);
    let programs = tasks
        .into_iter()
        .map(|task| (task.id(), task.program(&names)));
    Ok(Import {
        name: if is_rebuilt {
            "wah-nl-rebuilt"
        } else {
            "wah-nl"
        }
        .into(),
        show_descriptions: false,
        limits: REACTREE,
        programs: programs.collect(),
    })
}

impl Task {
    fn id(&self) -> String {
        format!("{}_{}", self.task_name, self.task_id)
    }

    fn program(self, names: &Names) -> Result<Program> {
        let instruction = self.nl_instructions.first().map(|text| text.trim());
        let instruction = instruction
            .filter(|text| !text.is_empty())
            .context("it has no instruction")?;
        let mut goals = Vec::new();
        for (predicate, &count) in &self.task_goal {
            goals.push(goal(predicate, count, names)?);
        }
        let entry = EntryFile {
            id: self.id(),
            task: instruction.into(),
            scene: format!("apartment_{}", self.env_id),
            group: Some(self.task_name),
            goals,
            ..EntryFile::default()
        };
        let room = renamed(&self.init_room, names);
        let start = self.init_graph.renamed(names).completed(Some(&room))?;
        Ok(Program { entry, start })
    }
}

fn goal(predicate: &str, count: usize, names: &Names) -> Result<GoalFile> {
    let at_target = |class, relation, target| GoalFile::AtTarget {
        class: renamed(class, names),
        relation,
        target: renamed(target, names),
        count,
    };
    Ok(match predicate.split('_').collect_vec()[..] {
        ["on", class, target] => at_target(class, Relation::On, target),
        ["inside", class, target] => at_target(class, Relation::Inside, target),
        ["turnOn", target] => GoalFile::TargetState {
            target: renamed(target, names),
            state: State::On,
        },
        _ => bail!("its goal {predicate} is none of on_X_Y, inside_X_Y and turnOn_Y"),
    })
}

fn renamed(class: &str, names: &Names) -> String {
    class_name(names.get(class).map_or(class, String::as_str))
}
