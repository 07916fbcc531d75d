//! Tasks with their goal programs, for the prompt.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;

/// How many of the user's own examples one prompt shows.
const RETRIEVED: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Example {
    pub task: String,
    pub program: String,
}

/// Reads examples that each start with a line `Task: ...`.
pub fn parse(text: &str) -> Result<Vec<Example>> {
    let examples = crate::planner::prompts::sections(text)?;
    let example = |(task, lines): (String, Vec<&str>)| {
        ensure!(!task.is_empty(), "a line `Task:` names no task");
        let Some(first) = lines.first() else {
            bail!("the task \"{task}\" has no program");
        };
        let margin = &first[..first.len() - first.trim_start().len()];
        let mut lines = lines.iter().map(|line| {
            line.strip_prefix(margin)
                .unwrap_or(line)
                .trim_end()
                .trim_end_matches('.')
        });
        let program = lines.join("\n").to_lowercase();
        Ok(Example { task, program })
    };
    examples.into_iter().map(example).collect()
}

/// The examples whose tasks share the most letter pairs with `task`, the most alike last.
pub fn retrieve<'a>(task: &str, examples: impl Iterator<Item = &'a Example>) -> Vec<&'a Example> {
    let task = task.to_lowercase();
    let likeness = |example: &Example| strsim::sorensen_dice(&task, &example.task.to_lowercase());
    let scored = examples.map(|example| (likeness(example), example));
    let ranked = scored.sorted_by(|a, b| a.0.total_cmp(&b.0));
    ranked.tail(RETRIEVED).map(|(_, example)| example).collect()
}
