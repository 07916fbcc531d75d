//! From what a user calls a model to the folder that holds it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::folder::CONFIG;
use super::hub::{self, Progress, Repo};
use crate::text;

#[derive(Deserialize)]
pub struct Preset {
    pub name: String,
    pub repo: String,
    pub revision: String,
}

#[derive(Deserialize)]
struct Presets {
    preset: Vec<Preset>,
    embedder: Preset,
}

static PRESETS: LazyLock<Presets> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../models/presets.toml"))
        .expect("the built-in presets are valid")
});

/// The named language models; the first is the default.
pub fn presets() -> &'static [Preset] {
    &PRESETS.preset
}

/// Where a model's files are, or can be fetched.
#[derive(Clone, Debug)]
pub enum Source {
    /// A folder, a GGUF file or `random:<shape>`.
    Path(PathBuf),
    Hub {
        repo: String,
        revision: String,
    },
}

impl Source {
    /// Reads a path, a preset's name or a hub id. A folder wins over a preset of its name if it holds a model.
    pub fn parse(model: &str) -> Result<Self> {
        let path = Path::new(model);
        let preset = presets()
            .iter()
            .chain([&PRESETS.embedder])
            .find(|preset| preset.name.eq_ignore_ascii_case(model));
        if let Some(preset) = preset.filter(|_| !path.join(CONFIG).exists()) {
            return Ok(preset.into());
        }
        if path.exists() || super::Random::shape(path).is_some() {
            return Ok(Self::Path(path.into()));
        }
        ensure!(
            !model.ends_with(".gguf"),
            "there is no file {model}; a GGUF model is given by its path on this machine"
        );
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !model
            .split_once('/')
            .is_some_and(|(owner, name)| is_name(owner) && is_name(name))
        {
            let near = text::suggestion(model, presets().iter().map(|preset| preset.name.as_str()));
            bail!(
                "no model `{model}`{near}: it is not a path, a hub id (owner/name) or a preset; `models` lists those"
            );
        }
        Ok(Self::Hub {
            repo: model.into(),
            revision: "main".into(),
        })
    }

    /// The default model of [`Bert`](super::Bert).
    pub fn embedder() -> Self {
        (&PRESETS.embedder).into()
    }

    /// The hub models that need no download.
    pub fn cached() -> Vec<Self> {
        let sources = hub::repos()
            .into_iter()
            .filter_map(|repo| Self::parse(&repo).ok());
        sources.filter(|source| source.local().is_some()).collect()
    }

    /// Copies a cached hub model into another cache folder, without links, so that any disk can carry it.
    pub fn copy_to(&self, cache: &Path) -> Result<PathBuf> {
        let Self::Hub { repo, revision } = self else {
            bail!("{self} is not a hub model; copy it as it is")
        };
        Repo { id: repo, revision }.copy_to(cache)
    }

    /// The model on this machine, downloaded first if need be.
    pub fn path(&self) -> Result<PathBuf> {
        self.local()
            .map_or_else(|| self.fetch(std::sync::Arc::new(|_, _, _| {})), Ok)
    }

    /// The model's folder or file, if it needs no download.
    pub fn local(&self) -> Option<PathBuf> {
        match self {
            Self::Path(path) => Some(path.clone()),
            Self::Hub { repo, revision } => Repo { id: repo, revision }.cached().ok(),
        }
    }

    /// The model's folder. The network is used only for files that the cache lacks.
    pub fn fetch(&self, progress: Progress) -> Result<PathBuf> {
        match self {
            Self::Path(path) => Ok(path.clone()),
            Self::Hub { repo, revision } => Repo { id: repo, revision }.fetch(progress),
        }
    }
}

impl From<&Preset> for Source {
    fn from(preset: &Preset) -> Self {
        Self::Hub {
            repo: preset.repo.clone(),
            revision: preset.revision.clone(),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Hub { repo, .. } => repo.fmt(f),
        }
    }
}
