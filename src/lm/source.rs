//! From what a user calls a model to the folder that holds it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::hub::{Progress, Repo};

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
    toml::from_str(include_str!("../../models/presets.toml")).expect("the built-in presets are valid")
});

/// The named language models; the first is the default.
pub fn presets() -> &'static [Preset] {
    &PRESETS.preset
}

/// Where a model's files are, or can be fetched.
#[derive(Clone, Debug)]
pub enum Source {
    Folder(PathBuf),
    Hub { repo: String, revision: String },
}

impl Source {
    /// Reads a preset's name, a folder or a hub id, in that order.
    pub fn parse(model: &str) -> Result<Self> {
        let is_named = |preset: &&Preset| preset.name.eq_ignore_ascii_case(model);
        let path = Path::new(model);
        if let Some(preset) = presets().iter().find(is_named) {
            return Ok(preset.into());
        }
        if path.is_dir() {
            return Ok(Self::Folder(path.into()));
        }
        ensure!(
            !model.ends_with(".gguf"),
            "GGUF files are not supported; give the model's safetensors folder or hub id"
        );
        ensure!(!path.exists(), "{model} is a file; give the folder that holds config.json and the weights");
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !model.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
            let names: Vec<_> = presets().iter().map(|preset| preset.name.as_str()).collect();
            bail!("no model `{model}`: it is not a folder, a hub id (owner/name) or a preset ({})", names.join(", "));
        }
        let pinned = presets().iter().find(|preset| preset.repo == model);
        Ok(pinned.map_or_else(|| Self::Hub { repo: model.into(), revision: "main".into() }, Self::from))
    }

    /// The default model of [`Bert`](super::Bert).
    pub fn embedder() -> Self {
        (&PRESETS.embedder).into()
    }

    /// The model's folder, if it needs no download.
    pub fn local(&self) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder.clone()),
            Self::Hub { repo, revision } => Repo { id: repo, revision }.cached(),
        }
    }

    /// The model's folder. The network is used only for files that the cache lacks.
    pub fn fetch(&self, progress: Progress) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => Ok(folder.clone()),
            Self::Hub { repo, revision } => Repo { id: repo, revision }.fetch(progress),
        }
    }
}

impl From<&Preset> for Source {
    fn from(preset: &Preset) -> Self {
        Self::Hub { repo: preset.repo.clone(), revision: preset.revision.clone() }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Hub { repo, .. } => repo.fmt(f),
        }
    }
}
