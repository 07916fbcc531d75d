//! The run folder: for each arm, `<arm>/run.json` and one file an episode in `<arm>/episodes/`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::episode::Episode;
use super::suite::Scoring;
use crate::text::{self, check_format, create_json, plain, read_json};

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
    /// How many shards it was cut into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<usize>,
}

impl Wanted {
    /// Whether it takes back the further repeats that an earlier command asked for.
    fn scales_down(&self, earlier: &Self) -> bool {
        let ids: HashSet<_> = self.ids.iter().collect();
        self.repeats < earlier.repeats && earlier.ids.iter().all(|id| ids.contains(id))
    }
}

impl Run {
    /// What it has in common with the other parts of its whole, and with no other run.
    pub fn whole(&self) -> (String, Map<String, Value>) {
        (self.method.clone(), self.settings.clone())
    }

    /// Refuses a folder that holds this run with other settings.
    pub fn check(&self) -> Result<()> {
        let Some(there) = Self::find(&self.folder)? else {
            return Ok(());
        };
        same_settings(&self.folder, &there.settings, &self.settings)
    }

    /// Refuses a folder that was started with another number of shards, as it would overlap with the other shards'.
    pub fn check_shards(&self, shards: usize) -> Result<()> {
        let mut counts = self
            .wanted()?
            .into_iter()
            .filter_map(|wanted| wanted.shards);
        let other = counts.find(|&count| count != shards);
        let Some(other) = other else {
            return Ok(());
        };
        bail!(
            "{} holds one of {other} shards, not of {shards}; give --shard I/{other} or choose another --out",
            self.folder.display()
        )
    }

    /// Whether the folder has episodes, and all of them ended in an error.
    pub fn has_only_errors(&self) -> Result<bool> {
        let errors = self.episodes(|episode| episode.error.is_some())?;
        Ok(!errors.is_empty() && !errors.contains(&false))
    }

    /// Removes the run that is in the folder.
    pub fn clear(&self) -> Result<()> {
        for path in episode_files(&self.folder)? {
            text::remove(&path)?;
        }
        for (path, _) in self.wanted_files()? {
            text::remove(&path)?;
        }
        text::remove(&self.folder.join("run.json"))
    }

    /// Starts the run, or takes up the one that is there if its settings are the same.
    pub fn start(&self, wanted: &Wanted) -> Result<()> {
        let episodes = self.folder.join("episodes");
        text::create_folder(&episodes)?;
        text::remove_unfinished(&episodes);
        text::remove_unfinished(&self.folder);
        let mut file = serde_json::to_value(self)?;
        file["format"] = FORMAT.into();
        create_json(&self.folder.join("run.json"), &file)?;
        // Of two processes that start together, the second finds the first's settings.
        self.check()?;
        let name = format!("{WANTED}{:.12}.json", text::digest(wanted));
        create_json(&self.folder.join(name), wanted)?;
        for (path, earlier) in self.wanted_files()? {
            if wanted.scales_down(&earlier) {
                text::remove(&path)?;
            }
        }
        Ok(())
    }

    /// What each command that has written here asked for.
    pub fn wanted(&self) -> Result<Vec<Wanted>> {
        let files = self.wanted_files()?.into_iter();
        Ok(files.map(|(_, wanted)| wanted).collect())
    }

    fn wanted_files(&self) -> Result<Vec<(PathBuf, Wanted)>> {
        let mut files = Vec::new();
        for path in json_files(&self.folder)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !name.starts_with(WANTED) {
                continue;
            }
            match read_json(&path) {
                // Another process has just taken it back.
                Err(_) if !path.exists() => {}
                wanted => files.push((path, wanted?)),
            }
        }
        Ok(files)
    }

    /// Every arm's run in a folder that `eval` wrote.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let runs = Self::among(&list(folder)?)?;
        ensure!(
            !runs.is_empty(),
            "{} is not a run folder; give the folder that `eval --out` wrote",
            folder.display()
        );
        Ok(runs)
    }

    /// As [`Self::all`], for a folder that may have none yet.
    pub(super) fn so_far(folder: &Path) -> Result<Vec<Self>> {
        if !folder.is_dir() {
            return Ok(Vec::new());
        }
        Self::among(&list(folder)?)
    }

    fn among(folders: &[PathBuf]) -> Result<Vec<Self>> {
        let found = folders.iter().map(|folder| Self::find(folder));
        let mut runs: Vec<_> = found.flatten_ok().try_collect()?;
        runs.sort_by_key(|run| run.position);
        Ok(runs)
    }

    /// The run in an arm's folder, if it has one.
    fn find(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join("run.json");
        refuse_strays(&episode_files(folder)?, &path)?;
        path.exists().then(|| Self::open(folder.into())).transpose()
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
        let files = episode_files(&self.folder)?;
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
                text::replace(&path, &serde_json::to_string_pretty(episode)?)
            }
            _ => create_json(&path, episode),
        }
    }
}

/// Refuses results whose file of settings has gone, as nothing says what they are results of.
pub(super) fn refuse_strays(results: &[PathBuf], settings: &Path) -> Result<()> {
    match results.first() {
        Some(result) if !settings.exists() => bail!(
            "{} is missing, so the settings behind results such as {} are unknown; put it back or move them away",
            settings.display(),
            result.display()
        ),
        _ => Ok(()),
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

fn episode_files(arm: &Path) -> Result<Vec<PathBuf>> {
    json_files(&arm.join("episodes"))
}

/// A folder that is not there has none, since git and some archivers drop empty ones.
pub(super) fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut files = list(folder)?;
    files.retain(|path| path.extension().is_some_and(|end| end == "json") && !is_hidden(path));
    Ok(files)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> =
        paths.with_context(|| format!("cannot open the folder {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}
