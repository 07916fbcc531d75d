//! The files beyond its command that decide what a child does.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::Link;
use crate::text;

/// A larger file in a command is a program or a checkpoint.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The SHA-256 of each file or folder, by its name.
pub fn digests(link: &Link, folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut sources: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    match &link.files {
        Some(names) => {
            for name in names {
                sources.insert(name.clone(), files_under(&folder.join(name))?);
            }
        }
        None => {
            for script in link.named_files(folder) {
                for (name, files) in modules(&script) {
                    sources.entry(name).or_default().extend(files);
                }
            }
        }
    }
    let digest = |(name, files): (String, Vec<PathBuf>)| Ok((name, text::sha256_of_files(&files)?));
    sources.into_iter().map(digest).collect()
}

/// The files and folders beside a script that it names, or that they name in turn, as imports do in any language.
/// Only files with the script's extension count, since the others may be what it writes.
fn modules(script: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let mut modules = BTreeMap::new();
    let Some(extension) = script.extension() else {
        return modules;
    };
    let beside = script.with_file_name("").read_dir().into_iter().flatten();
    let mut unnamed: Vec<_> = beside.flatten().map(|entry| entry.path()).collect();
    unnamed.retain(|path| path.file_name() != script.file_name());
    let mut unread = vec![script.to_owned()];
    while let Some(file) = unread.pop() {
        let code = code(&file).unwrap_or_default();
        let is_break = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
        let words: HashSet<_> = code.split(is_break).map(OsStr::new).collect();
        let is_named =
            |path: &mut PathBuf| path.file_stem().is_some_and(|stem| words.contains(stem));
        for path in unnamed.extract_if(.., is_named) {
            // What cannot be read cannot be imported either.
            let mut files = files_under(&path).unwrap_or_default();
            files.retain(|file| file.extension() == Some(extension));
            if !files.is_empty() {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                unread.extend(files.iter().cloned());
                modules.insert(name.into_owned(), files);
            }
        }
    }
    modules
}

fn code(file: &Path) -> Option<String> {
    let is_small = file.metadata().ok()?.len() <= MAX_SCRIPT_BYTES;
    is_small.then(|| text::read(file).ok())?
}

/// A file, or those in a folder, in a fixed order. Hidden ones and Python's caches come and go by themselves.
fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    let counts = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && name != "__pycache__"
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
