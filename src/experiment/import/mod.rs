//! Public data as a suite file with its houses inside.

mod eai;
mod programs;
mod tdw_mat;
mod wah;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Serialize;

pub use eai::eai;
pub use programs::programs;
pub use tdw_mat::tdw_mat;
pub use wah::wah;

use super::arm::Protocol;
use super::folder;
use super::suite::Unscored;
use super::suites::household::by_id::{EntryFile, FORMAT, GoalFile, MET_AT_START, SuiteFile};
use super::suites::household::{Limits, Script, Stage};
use crate::planner::Ending;
use crate::world::virtualhome::{Graph, heading, parse_script};

/// A program with its start and its goals.
struct Program {
    entry: EntryFile,
    start: Graph,
}

/// Each program by its id, or why it cannot be scored.
pub struct Import {
    name: String,
    show_descriptions: bool,
    limits: Limits,
    programs: Vec<(String, Result<Program>)>,
}

#[derive(Debug, Serialize)]
pub struct Imported {
    pub entries: usize,
    pub unscored: Vec<Unscored>,
    /// Entries that are kept although their own program does not meet their goals.
    pub gold_fails: Vec<String>,
}

impl Program {
    /// `text` is a VirtualHome program file: a title, a description, a blank line and the steps.
    fn new(id: &str, scene: &str, text: &str, start: Graph, goals: Vec<GoalFile>) -> Result<Self> {
        let text = &crate::text::unix_lines(text);
        let mut prose = text
            .lines()
            .take(heading(text))
            .map(|line| line.trim().to_owned());
        let task = prose
            .next()
            .context("it has no title; put the task's name and a blank line above the steps")?;
        let script = Script::new(parse_script(text)?, &start)?;
        let steps = Some(script.texts());
        let (program, program_bound) = if script.is_by_id() {
            (None, steps)
        } else {
            (steps, None)
        };
        Ok(Self {
            entry: EntryFile {
                id: id.into(),
                task,
                description: prose.next(),
                scene: scene.into(),
                goals,
                program,
                program_bound,
                ..EntryFile::default()
            },
            start,
        })
    }

    /// Whether it has steps that miss its goals. It is an error if they cannot be scored.
    fn gold_fails(&self) -> Result<bool> {
        let entry = self.entry.build(&self.start)?;
        ensure!(!entry.is_met_at_start()?, MET_AT_START);
        let Some(gold) = entry.gold() else {
            return Ok(false);
        };
        let mut stage = Stage::new(&entry, entry.household()?, Protocol::Default);
        Ok(stage.run(&gold, &mut |_| {}) != Ending::Finished || !stage.score().sr)
    }
}

impl Import {
    /// Writes the suite, unless the file exists.
    pub fn save(self, out: &Path) -> Result<Imported> {
        refuse_existing(out)?;
        let mut kept = Vec::new();
        let mut unscored = Vec::new();
        let mut gold_fails = Vec::new();
        for (id, program) in self.programs {
            match program.and_then(|program| Ok((program.gold_fails()?, program))) {
                Ok((fails, program)) => {
                    gold_fails.extend(fails.then_some(id));
                    kept.push(program);
                }
                Err(error) => unscored.push(Unscored {
                    id,
                    reason: format!("{error:#}"),
                }),
            }
        }
        let reasons = unscored
            .iter()
            .take(5)
            .map(|Unscored { id, reason }| format!("\n  {id}: {reason}"))
            .join("");
        ensure!(
            !kept.is_empty(),
            "none of the {} programs can be scored{reasons}",
            unscored.len()
        );

        // Programs in one scene differ in a few objects, so each keeps only its difference from what all have.
        let mut graphs = BTreeMap::new();
        for Program { entry, start } in &kept {
            let shared: &mut Graph = graphs
                .entry(entry.scene.clone())
                .or_insert_with(|| start.clone());
            shared.nodes.retain(|node| start.node(node.id).is_some());
            shared
                .edges
                .retain(|edge| start.edges.binary_search(edge).is_ok());
        }
        let entry = |Program { entry, start }| EntryFile {
            setup: Some(graphs[&entry.scene].patch_to(&start)),
            ..entry
        };
        let entries: Vec<_> = kept.into_iter().map(entry).collect();
        let imported = Imported {
            entries: entries.len(),
            unscored: unscored.clone(),
            gold_fails,
        };
        crate::text::create_json(
            out,
            &SuiteFile {
                format: Some(FORMAT.into()),
                name: Some(self.name),
                show_descriptions: self.show_descriptions,
                limits: self.limits,
                unscored: Some(unscored),
                entries,
                graphs,
            },
        )?;
        Ok(imported)
    }
}

fn refuse_existing(out: &Path) -> Result<()> {
    ensure!(
        !out.exists(),
        "{} exists; remove it or choose another --out",
        out.display()
    );
    Ok(())
}

/// The files in a folder and below it, in order, or the file itself.
fn files(path: &Path) -> Result<Vec<std::path::PathBuf>> {
    let entries = walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let shown =
        entries.filter_entry(|entry| entry.depth() == 0 || !folder::is_hidden(entry.path()));
    let files = shown
        .filter_ok(|entry| entry.file_type().is_file())
        .map_ok(walkdir::DirEntry::into_path);
    files
        .try_collect()
        .with_context(|| format!("cannot read {}", path.display()))
}
