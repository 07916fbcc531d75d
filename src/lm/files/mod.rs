//! Finding a model's files, and reading their formats into one form.

mod checkpoint;
mod config;
mod folder;
mod gguf;
mod hub;
mod pieces;
mod random;
mod safetensors;
mod source;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use checkpoint::Checkpoint;
pub use config::Config;
pub use hub::{Progress, cache_folder};
pub use random::Random;
pub use source::{Preset, Source, presets};

use super::Token;
use gguf::Gguf;

pub enum ModelFiles {
    Folder(PathBuf),
    Gguf(Gguf),
    Random(Random),
}

/// All that a model's files say about text.
pub struct Vocabulary {
    pub tokenizer: tokenizers::Tokenizer,
    /// What goes before a raw prompt: the BOS token, if the model uses one.
    pub start: Vec<Token>,
    pub ends: Vec<Token>,
    pub chat_template: Option<String>,
    /// How a chat template spells BOS and EOS.
    pub bos_text: String,
    pub eos_text: String,
}

impl ModelFiles {
    /// `path` is a folder in the layout of transformers, a GGUF file, or `random:<shape>`.
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(shape) = Random::shape(path) {
            return Random::new(shape).map(Self::Random);
        }
        Ok(if path.is_file() {
            Self::Gguf(Gguf::open(path)?)
        } else {
            Self::Folder(path.into())
        })
    }

    pub fn config(&self) -> Result<Config> {
        match self {
            Self::Folder(folder) => folder::config(folder),
            Self::Gguf(gguf) => gguf.explained(Gguf::config),
            Self::Random(random) => Ok(random.config.clone()),
        }
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        match self {
            Self::Folder(folder) => safetensors::open(folder),
            Self::Gguf(gguf) => gguf.explained(Gguf::checkpoint),
            Self::Random(random) => Ok(random.checkpoint()),
        }
    }

    pub fn vocabulary(&self) -> Result<Vocabulary> {
        match self {
            Self::Folder(folder) => folder::vocabulary(folder),
            Self::Gguf(gguf) => gguf.explained(Gguf::vocabulary),
            Self::Random(_) => Random::vocabulary(),
        }
    }
}

/// SHA-256 over a model's weights, settings and tokenizer.
pub fn digest(path: &Path) -> Result<String> {
    if let Some(shape) = Random::shape(path) {
        return Ok(crate::text::sha256(shape));
    }
    crate::text::sha256_of_files(&if path.is_file() {
        vec![path.into()]
    } else {
        folder::files(path)?
    })
}
