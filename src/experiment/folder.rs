//! The run folder: for each method, `<method>/run.json` and one file an episode in `<method>/episodes/`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::episode::Episode;
use crate::text::{read_json, sha256};

const FORMAT: &str = "tree-planner-run/1";

/// One method's part of a run folder.
pub struct Run {
    pub folder: PathBuf,
    pub method: String,
    /// All that decides the results. Runs with equal settings are parts of one whole.
    pub settings: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct RunFile {
    format: String,
    method: String,
    about: Value,
    settings: Map<String, Value>,
}

impl Run {
    /// Starts a run in `out`, or takes up the one that is there if its settings are the same.
    /// `about` is for people to read, and is not compared.
    pub fn start(out: &Path, method: &str, about: Value, settings: Map<String, Value>) -> Result<Self> {
        let folder = out.join(method);
        let episodes = folder.join("episodes");
        fs::create_dir_all(&episodes).with_context(|| format!("cannot create {}", episodes.display()))?;
        let (path, file) =
            (folder.join("run.json"), RunFile { format: FORMAT.into(), method: method.into(), about, settings });
        // Of two processes that start together, the second finds the first's settings.
        create(&path, &file)?;
        let run = Self::open(folder)?;
        let changed = file.settings.iter().filter(|(name, value)| run.settings.get(*name) != Some(value));
        let was = |name: &String| run.settings.get(name).unwrap_or(&Value::Null);
        let changed: Vec<_> =
            changed.map(|(name, value)| format!("{name} was {} and is now {value}", was(name))).collect();
        ensure!(
            changed.is_empty(),
            "{} holds a run with other settings ({}); choose another --out",
            out.display(),
            changed.join("; ")
        );
        Ok(run)
    }

    /// Every method's run in a folder.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let mut runs = list(folder)?;
        runs.retain(|path| path.join("run.json").exists());
        ensure!(!runs.is_empty(), "{} is not a run folder; give the folder that `eval --out` wrote", folder.display());
        runs.into_iter().map(Self::open).collect()
    }

    fn open(folder: PathBuf) -> Result<Self> {
        let path = folder.join("run.json");
        let file: Value = read_json(&path)?;
        let format = &file["format"];
        ensure!(format == FORMAT, "{} has the format {format}, but this version reads \"{FORMAT}\"", path.display());
        let RunFile { method, settings, .. } =
            serde_json::from_value(file).with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Self { folder, method, settings })
    }

    pub fn episodes(&self) -> Result<Vec<Episode>> {
        let files = list(&self.folder.join("episodes"))?;
        files
            .iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
            .map(|path| read_json(path))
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

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.with_context(|| format!("cannot open the folder {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Writes a file unless it exists. It appears whole or not at all, even if the process is killed.
fn create(path: &Path, value: &impl Serialize) -> Result<()> {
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
