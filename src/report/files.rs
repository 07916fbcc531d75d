//! Writes the page and the figures. Each replaces only what an earlier report wrote.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use globset::GlobMatcher;
use serde::{Deserialize, Serialize};

use super::Report;
use crate::text;

/// What every page of a report has near its start.
const TITLE: &str = "script-src 'unsafe-inline'\">\n<title>tree-planner: ";
const LIST: &str = ".tree-planner-figures.json";

/// The figures that reports have written into a folder.
#[derive(Default, Serialize, Deserialize)]
struct Written {
    /// The digest of the rows that they show.
    report: String,
    /// The SHA-256 of each file, which tells if someone has edited it since.
    files: BTreeMap<String, String>,
}

/// Where a path leads if it is a symbolic link, even to a file that is not there yet.
fn target_of(path: &Path) -> Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut target = path.to_owned();
    for _ in 0..MAX_LINKS {
        match target.read_link() {
            Ok(next) => target = target.with_file_name("").join(next),
            Err(_) => return Ok(target),
        }
    }
    bail!("{} is a loop of links", path.display())
}

impl Report {
    pub fn write_page(&self, path: &Path) -> Result<()> {
        ensure!(
            !path.exists() || is_page(path)?,
            "{} exists and is not the page of a report; choose another name",
            path.display()
        );
        text::replace(&target_of(path)?, &self.html()?)
    }

    /// Writes [`Self::figures`], removes those that another report left there, and returns their number.
    pub fn write_figures(&self, folder: &Path, episodes: Option<&GlobMatcher>) -> Result<usize> {
        let figures = self.figures(episodes)?;
        let list = folder.join(LIST);
        let earlier = list.exists().then(|| text::read_json(&list)).transpose()?;
        let mut written: Written = earlier.unwrap_or_default();
        let digest = |name: &String| text::sha256_of_files(&[folder.join(name)]).ok();
        // The list may have come with the folder, so it is believed only of files right in it.
        written
            .files
            .retain(|name, was| !name.contains('/') && digest(name).as_ref() == Some(was));
        for figure in &figures {
            let path = folder.join(&figure.name);
            let is_ours = written.files.contains_key(&figure.name)
                || digest(&figure.name) == Some(text::sha256(&figure.content));
            ensure!(
                !path.exists() || is_ours,
                "{} exists and is not a figure as `report` left it; move it away or choose another folder",
                path.display()
            );
        }

        text::create_folder(folder)?;
        let report = text::digest(&self.rows());
        if written.report != report {
            for name in written.files.keys() {
                text::remove(&folder.join(name))?;
            }
            written = Written {
                report,
                files: BTreeMap::new(),
            };
        }
        for figure in &figures {
            text::replace(&folder.join(&figure.name), &figure.content)?;
            written
                .files
                .insert(figure.name.clone(), text::sha256(&figure.content));
        }
        text::replace(&list, &serde_json::to_string_pretty(&written)?)?;
        Ok(figures.len())
    }
}

/// An empty file, as `mktemp` makes, passes too.
fn is_page(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(1024).read_to_end(&mut start))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let start = text::unix_lines(&String::from_utf8_lossy(&start));
    Ok(start.is_empty() || start.contains(TITLE))
}
