//! The run folder: for each arm, `<arm>/run.json` and one file an episode in `<arm>/episodes/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::episode::Episode;
use super::suite::Scoring;
use crate::text::{check_format, create_json, plain, read_json, sha256};

const FORMAT: &str = "tree-planner-run/2";
const WANTED: &str = "wanted.";

/// One arm's part of a run folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    pub folder: PathBuf,
    pub method: String,
    /// Among the arms of the command that started it, for the order of rows.
    pub position: usize,
    pub scoring: Scoring,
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
    /// Whether both are parts of one whole, as shards are.
    pub fn is_twin(&self, other: &Self) -> bool {
        self.method == other.method && self.settings == other.settings
    }

    /// What it has in common with the other parts of its whole, and with no other run.
    pub fn whole(&self) -> (String, Map<String, Value>) {
        (self.method.clone(), self.settings.clone())
    }

    /// Refuses a folder that holds this run with other settings.
    pub fn check(&self) -> Result<()> {
        if !self.folder.join("run.json").exists() {
            return Ok(());
        }
        same_settings(
            &self.folder,
            &Self::open(self.folder.clone())?.settings,
            &self.settings,
        )
    }

    /// Moves to the folder beside its own that holds this very run under another name, if there is one.
    pub fn adopt(&mut self) {
        let runs = self
            .folder
            .parent()
            .and_then(|out| Self::all(out).ok())
            .unwrap_or_default();
        if let Some(twin) = runs.into_iter().find(|other| other.is_twin(self)) {
            self.folder = twin.folder;
        }
    }

    /// Starts the run, or takes up the one that is there if its settings are the same.
    pub fn start(&self, wanted: &Wanted) -> Result<()> {
        let episodes = self.folder.join("episodes");
        fs::create_dir_all(&episodes)
            .with_context(|| format!("cannot create {}", episodes.display()))?;
        let mut file = serde_json::to_value(self)?;
        file["format"] = FORMAT.into();
        create_json(&self.folder.join("run.json"), &file)?;
        // Of two processes that start together, the second finds the first's settings.
        self.check()?;
        create_json(
            &self.folder.join(format!(
                "{WANTED}{:.12}.json",
                sha256(&serde_json::to_string(wanted)?)
            )),
            wanted,
        )
    }

    /// What each command that has written here asked for.
    pub fn wanted(&self) -> Result<Vec<Wanted>> {
        let is_wanted = |path: &&PathBuf| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(WANTED))
        };
        list(&self.folder)?
            .iter()
            .filter(is_wanted)
            .map(|path| read_json(path))
            .collect()
    }

    /// Every arm's run in a folder.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let mut runs = list(folder)?;
        runs.retain(|path| path.join("run.json").exists());
        ensure!(
            !runs.is_empty(),
            "{} is not a run folder; give the folder that `eval --out` wrote",
            folder.display()
        );
        let runs: Vec<_> = runs.into_iter().map(Self::open).collect::<Result<_>>()?;
        Ok(runs.into_iter().sorted_by_key(|run| run.position).collect())
    }

    fn open(folder: PathBuf) -> Result<Self> {
        let path = folder.join("run.json");
        let mut file: Value = read_json(&path)?;
        check_format(&plain(&file["format"]), &[FORMAT])
            .with_context(|| format!("cannot open {}", path.display()))?;
        // Where a file does not state the scoring, only a run with measures has a `world` among its settings.
        if file["scoring"].is_null() {
            file["scoring"] = json!(match file["settings"].get("world") {
                Some(_) => Scoring::Measures,
                None => Scoring::Goals,
            });
        }
        Ok(Self {
            folder,
            ..serde_json::from_value(file)
                .with_context(|| format!("{} is damaged", path.display()))?
        })
    }

    /// What `keep` takes from each episode, as all of them together may not fit in memory.
    pub fn episodes<T: Send>(&self, keep: impl Fn(Episode) -> T + Sync) -> Result<Vec<T>> {
        Ok(self
            .chunks(1, |episodes| episodes.into_iter().map(&keep).collect_vec())?
            .into_iter()
            .flatten()
            .collect())
    }

    /// As [`Self::episodes`], from `size` of them at a time.
    pub fn chunks<T: Send>(
        &self,
        size: usize,
        keep: impl Fn(Vec<Episode>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut files = list(&self.folder.join("episodes"))?;
        files.retain(|path| path.extension().is_some_and(|end| end == "json") && !is_hidden(path));
        let chunks = files.par_chunks(size).map(|paths| {
            paths
                .iter()
                .map(|path| read_json(path))
                .try_collect()
                .map(&keep)
        });
        chunks
            .collect::<Result<_>>()
            .context("an episode is damaged; remove its file to have it played again")
    }

    /// It takes the place only of a record of an error.
    pub fn save(&self, episode: &Episode) -> Result<()> {
        let path = self
            .folder
            .join(format!("episodes/{}.json", episode.file_stem()));
        match read_json::<Episode>(&path) {
            Ok(Episode { error: Some(_), .. }) => {
                crate::text::replace(&path, &serde_json::to_string_pretty(episode)?)
            }
            _ => create_json(&path, episode),
        }
    }
}

fn same_settings(place: &Path, was: &Map<String, Value>, now: &Map<String, Value>) -> Result<()> {
    let show = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
    let changed = was
        .keys()
        .chain(now.keys())
        .unique()
        .filter(|&name| was.get(name) != now.get(name));
    let changes = changed
        .map(|name| {
            format!(
                "{name} was {} and is now {}",
                show(was.get(name)),
                show(now.get(name))
            )
        })
        .join("; ");
    ensure!(
        was == now,
        "{} holds a run with other settings ({changes}); choose another --out",
        place.display()
    );
    Ok(())
}

/// Writes a file of settings, or checks that the one which is there has the same.
pub(super) fn claim(path: &Path, format: &str, settings: &Map<String, Value>) -> Result<()> {
    let mut file = settings.clone();
    file.insert("format".into(), format.into());
    create_json(path, &file)?;
    same_settings(&path.with_file_name(""), &read_json(path)?, &file)
}

/// Such files are unfinished writes, or what another system has put beside a copy.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> =
        paths.with_context(|| format!("cannot open the folder {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}
