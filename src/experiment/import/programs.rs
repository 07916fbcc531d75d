//! VirtualHome's program files. They have no goals, so what a program changes for good stands for them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::{GoalFile, Import, Limits, Program, Script, files};
use crate::text;
use crate::world::virtualhome::{Fact, Graph, Household, parse_script};

/// `programs` is a `.txt` file or a folder of them. `graphs` is one house for all, or a folder in which each program
/// has a `.json` file at its own path.
pub fn programs(programs: &Path, graphs: &Path) -> Result<Import> {
    let mut paths = files(programs)?;
    paths.retain(|path| {
        path == programs
            || path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("txt"))
    });
    ensure!(
        !paths.is_empty(),
        "{} has no .txt files",
        programs.display()
    );
    let for_all = (!graphs.is_dir())
        .then(|| Graph::load(graphs))
        .transpose()?;
    let base = if programs.is_dir() {
        programs.into()
    } else {
        programs.with_file_name("")
    };
    let read = |path: &PathBuf| {
        let relative = path.strip_prefix(&base).unwrap_or(path);
        let id = relative
            .with_extension("")
            .iter()
            .map(|part| part.to_string_lossy())
            .join("/");
        // VirtualHome keeps each scene's programs in a folder.
        let scene = id
            .split_once('/')
            .filter(|_| for_all.is_none())
            .map_or("house", |(folder, _)| folder);
        let start = for_all.clone().map_or_else(
            || Graph::load(&graphs.join(relative.with_extension("json"))),
            Ok,
        );
        let program = start.and_then(|start| {
            let text = text::read(path)?;
            let goals = changes(&Script::new(parse_script(&text)?, &start)?, &start)?;
            Program::new(&id, scene, &text, start, goals)
        });
        (id, program)
    };
    Ok(Import {
        name: "programs".into(),
        show_descriptions: false,
        limits: Limits::default(),
        programs: paths.par_iter().map(read).collect(),
    })
}

fn changes(script: &Script, start: &Graph) -> Result<Vec<GoalFile>> {
    let start = Household::new(start)?;
    let mut end = start.clone();
    script.run(&mut end)?;
    let goals = end
        .simulator()
        .changes(start.simulator())
        .into_iter()
        .map(|fact| match fact {
            Fact::State(id, state) => GoalFile::State { id, state },
            Fact::Edge(from, relation, to) => GoalFile::relation(from, relation, to),
        });
    Some(goals.collect_vec())
        .filter(|goals| !goals.is_empty())
        .context("it changes nothing for good")
}
