//! Sentence embeddings from a BERT model: the mean of the last hidden states.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};

use super::Embedder;
use super::files::{self, ModelFiles};
use crate::text::read_json;

pub struct Bert {
    model: BertModel,
    tokenizer: tokenizers::Tokenizer,
    positions: usize,
    folder: PathBuf,
    /// Every episode in a house asks for the same names.
    known: Mutex<HashMap<String, Vec<f32>>>,
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config =
            read_json(&folder.join("config.json")).context("the embedder must be a BERT model")?;
        let files = ModelFiles::open(folder)?;
        let weights =
            VarBuilder::from_tensors(files.checkpoint()?.load_all()?, DType::F32, &Device::Cpu);
        let (model, positions) = (
            BertModel::load(weights, &config)?,
            config.max_position_embeddings,
        );
        Ok(Self {
            model,
            tokenizer: files.vocabulary()?.tokenizer,
            positions,
            folder: folder.into(),
            known: Mutex::default(),
        })
    }

    /// SHA-256 of the model's files.
    pub fn digest(&self) -> Result<String> {
        files::digest(&self.folder)
    }

    /// One text at a time, so that its vector does not depend on the others.
    fn embed_one(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self
            .tokenizer
            .encode_fast(text, true)
            .map_err(anyhow::Error::from_boxed)?;
        let (length, positions) = (encoding.len(), self.positions);
        anyhow::ensure!(
            length <= positions,
            "a text of {length} tokens is too long to embed; the limit is {positions}"
        );
        let tokens = Tensor::new(encoding.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let mean = self
            .model
            .forward(&tokens, &tokens.zeros_like()?, None)?
            .squeeze(0)?
            .mean(0)?;
        Ok(mean
            .broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?
            .to_vec1()?)
    }
}

impl Embedder for Bert {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        for text in texts {
            if !known.contains_key(text) {
                known.insert(text.clone(), self.embed_one(text)?);
            }
        }
        Ok(texts.iter().map(|text| known[text].clone()).collect())
    }
}
