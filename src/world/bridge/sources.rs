//! The files beyond its command that decide what a child does.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::Link;
use super::named::{self, Named};
use crate::text;

/// In the suite's folder: the files that children have made, one a line. No name tells a log from a map.
const OUTPUTS: &str = ".tree-planner-outputs";

type Digests = BTreeMap<String, String>;

/// A child's files, as they were before it first started.
pub struct Sources {
    /// The SHA-256 of each file or folder, by its name.
    pub digests: Digests,
    /// The same of its code alone, which no child writes to.
    code: Digests,
    existing: HashSet<PathBuf>,
}

impl Sources {
    pub fn find(link: &Link, folder: &Path) -> Result<Self> {
        let files = files(link, folder)?;
        Ok(Self {
            digests: digests(files.iter())?,
            code: code_digests(&files)?,
            existing: files.into_iter().map(|(path, _)| path).collect(),
        })
    }

    pub fn has_same_code(&self, link: &Link, folder: &Path) -> Result<bool> {
        Ok(code_digests(&files(link, folder)?)? == self.code)
    }

    /// Notes the named files that have appeared since, so that no later run takes them for sources.
    pub fn note_outputs(&self, link: &Link, folder: &Path) -> Result<()> {
        for (path, named) in files(link, folder)? {
            if !named.is_code && !self.existing.contains(&path) {
                let line = format!("{}\n", path.strip_prefix(folder)?.display());
                let mut list = File::options()
                    .append(true)
                    .create(true)
                    .open(folder.join(OUTPUTS))?;
                list.write_all(line.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// Those that the suite lists, or else those that its command names and no child has made.
fn files(link: &Link, folder: &Path) -> Result<Vec<(PathBuf, Named)>> {
    let Some(names) = &link.files else {
        let outputs = text::read(&folder.join(OUTPUTS)).unwrap_or_default();
        let mut files = named::find(link, folder);
        for output in outputs.lines() {
            files.remove(&folder.join(output));
        }
        return Ok(files.into_iter().collect());
    };
    let mut files = Vec::new();
    for name in names {
        for path in files_under(&folder.join(name), |_| false)? {
            let name = name.clone();
            files.push((
                path,
                Named {
                    name,
                    is_code: true,
                },
            ));
        }
    }
    Ok(files)
}

fn code_digests(files: &[(PathBuf, Named)]) -> Result<Digests> {
    digests(files.iter().filter(|(_, named)| named.is_code))
}

fn digests<'a>(files: impl Iterator<Item = &'a (PathBuf, Named)>) -> Result<Digests> {
    let by_name = files.map(|(path, named)| (named.name.clone(), path.clone()));
    let digest = |(name, files): (String, Vec<PathBuf>)| Ok((name, text::sha256_of_files(&files)?));
    by_name.into_group_map().into_iter().map(digest).collect()
}

/// A file, or those in a folder, in a fixed order. Hidden ones and Python's caches come and go by themselves.
pub fn files_under(path: &Path, is_left_out: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let counts = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_passing = entry.depth() > 0 && (name.starts_with('.') || name == "__pycache__");
        !is_passing && !is_left_out(entry.path())
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(counts)
    {
        let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
        files.extend(Some(entry.into_path()).filter(|file| file.is_file()));
    }
    Ok(files)
}
