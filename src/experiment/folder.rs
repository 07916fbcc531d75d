//! The run folder: for each arm, `<arm>/run.json` and one file an episode in `<arm>/episodes/`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::episode::Episode;
use crate::text::{read_json, sha256};

const FORMAT: &str = "tree-planner-run/2";
const WANTED: &str = "wanted.";

/// One arm's part of a run folder.
#[derive(Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    pub folder: PathBuf,
    pub method: String,
    /// Among the arms of the command that started it, for the order of rows.
    pub position: usize,
    /// For people to read. It is not compared.
    pub about: Value,
    /// All that decides the results. Runs with equal settings are parts of one whole.
    pub settings: Map<String, Value>,
}

/// The episodes of a whole run, of which a command may play one shard.
#[derive(Serialize, Deserialize)]
pub struct Wanted {
    pub ids: Vec<String>,
    pub repeats: usize,
}

impl Run {
    /// Refuses a folder that holds this run with other settings.
    pub fn check(&self) -> Result<()> {
        if !self.folder.join("run.json").exists() {
            return Ok(());
        }
        let (was, now) = (Self::open(self.folder.clone())?.settings, &self.settings);
        let changes = now.iter().filter_map(|(name, now)| Some((name, was.get(name).filter(|&was| was != now)?, now)));
        let changes = changes.map(|(name, was, now)| format!("{name} was {was} and is now {now}")).join("; ");
        ensure!(
            was == *now,
            "{} holds a run with other settings ({changes}); choose another --out",
            self.folder.display()
        );
        Ok(())
    }

    /// Moves to the folder beside its own that holds this very run under another name, if there is one.
    pub fn adopt(&mut self) {
        let runs = self.folder.parent().and_then(|out| Self::all(out).ok()).unwrap_or_default();
        if let Some(twin) =
            runs.into_iter().find(|other| other.method == self.method && other.settings == self.settings)
        {
            self.folder = twin.folder;
        }
    }

    /// Starts the run, or takes up the one that is there if its settings are the same.
    pub fn start(&self, wanted: &Wanted) -> Result<()> {
        let episodes = self.folder.join("episodes");
        fs::create_dir_all(&episodes).with_context(|| format!("cannot create {}", episodes.display()))?;
        let mut file = serde_json::to_value(self)?;
        file["format"] = FORMAT.into();
        create(&self.folder.join("run.json"), &file)?;
        // Of two processes that start together, the second finds the first's settings.
        self.check()?;
        create(&self.folder.join(format!("{WANTED}{:.12}.json", sha256(&serde_json::to_string(wanted)?))), wanted)
    }

    /// What each command that has written here asked for.
    pub fn wanted(&self) -> Result<Vec<Wanted>> {
        let is_wanted =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(WANTED));
        list(&self.folder)?.iter().filter(is_wanted).map(|path| read_json(path)).collect()
    }

    /// Every arm's run in a folder.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let mut runs = list(folder)?;
        runs.retain(|path| path.join("run.json").exists());
        ensure!(!runs.is_empty(), "{} is not a run folder; give the folder that `eval --out` wrote", folder.display());
        let runs: Vec<_> = runs.into_iter().map(Self::open).collect::<Result<_>>()?;
        Ok(runs.into_iter().sorted_by_key(|run| run.position).collect())
    }

    fn open(folder: PathBuf) -> Result<Self> {
        let path = folder.join("run.json");
        let file: Value = read_json(&path)?;
        let format = &file["format"];
        ensure!(format == FORMAT, "{} has the format {format}, but this version reads \"{FORMAT}\"", path.display());
        Ok(Self { folder, ..serde_json::from_value(file).with_context(|| format!("{} is damaged", path.display()))? })
    }

    /// What `keep` takes from each episode, as all of them together may not fit in memory.
    pub fn episodes<T: Send>(&self, keep: impl Fn(Episode) -> T + Sync) -> Result<Vec<T>> {
        let mut files = list(&self.folder.join("episodes"))?;
        files.retain(|path| path.extension().is_some_and(|end| end == "json") && !is_hidden(path));
        files
            .par_iter()
            .map(|path| {
                read_json(path).map(&keep).context("an episode is damaged; remove its file to have it played again")
            })
            .collect()
    }

    pub fn save(&self, episode: &Episode) -> Result<()> {
        // An id is any text, so the hash keeps names apart and the rest is only there to be read.
        let safe = |c: char| if c.is_ascii_alphanumeric() || "@-".contains(c) { c } else { '_' };
        let label: String = episode.id.chars().take(80).map(safe).collect();
        let hash = sha256(&episode.id);
        create(&self.folder.join(format!("episodes/{label}.{}.{}.json", &hash[..12], episode.repeat)), episode)
    }
}

/// Such files are unfinished writes, or what another system has put beside a copy.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.with_context(|| format!("cannot open the folder {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Writes a JSON file unless it exists. It appears whole or not at all, even if the process is killed.
pub(super) fn create(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::Builder::new().make_in(path.with_file_name(""), |path| fs::File::create_new(path))?;
        file.write_all(&serde_json::to_vec_pretty(value)?)?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        Ok(())
    };
    write()
        .or_else(|error| if path.is_file() { Ok(()) } else { Err(error) })
        .with_context(|| format!("cannot write {}", path.display()))
}
