//! Weights in safetensors files, checked before anything is loaded.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use candle_core::{DType, Device, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::ops::Matrix;
use crate::text::read_json;

pub const INDEX: &str = "model.safetensors.index.json";

/// The weight files that a model folder should hold. Only the index counts, as some folders hold a second copy.
pub fn shard_names(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let index = folder.join(INDEX);
    Ok(if index.exists() {
        read_json::<Index>(&index)?.weight_map.into_values().collect()
    } else {
        ["model.safetensors".into()].into()
    })
}

/// SHA-256 over the weights, settings and tokenizer in a model folder.
pub fn digest(folder: &Path) -> Result<String> {
    let settings =
        ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];
    let files = settings.map(String::from).into_iter().chain(shard_names(folder)?).map(|name| folder.join(name));
    let mut hash = Sha256::new();
    for path in files.filter(|path| path.exists()) {
        let copied = File::open(&path).and_then(|mut file| std::io::copy(&mut file, &mut hash));
        copied.with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(format!("{:x}", hash.finalize()))
}

pub struct Checkpoint {
    folder: PathBuf,
    shards: Vec<Shard>,
}

struct Shard {
    path: PathBuf,
    data_start: u64,
    tensors: Metadata,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let open = |name: String| {
            let path = folder.join(name);
            if !path.exists() {
                let has = |names: [&str; 2]| names.iter().any(|name| folder.join(name).exists());
                let advice = if has(["adapter_config.json", "adapter_model.safetensors"]) {
                    "the folder holds an adapter; merge it into its base model first"
                } else if has(["pytorch_model.bin", "pytorch_model.bin.index.json"]) {
                    "the folder has PyTorch .bin weights; save the model as safetensors"
                } else {
                    "copy or download it into the folder"
                };
                bail!("{} is missing: {advice}", path.display());
            }
            Shard::open(&path).with_context(|| format!("cannot load {}", path.display()))
        };
        Ok(Self { folder: folder.into(), shards: shard_names(folder)?.into_iter().map(open).collect::<Result<_>>()? })
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.shards.iter().flat_map(|shard| shard.tensors.offset_keys())
    }

    fn find(&self, name: &str) -> Option<(&Shard, &TensorInfo)> {
        self.shards.iter().find_map(|shard| Some((shard, shard.tensors.info(name)?)))
    }

    fn get(&self, name: &str, shape: Option<&[usize]>) -> Result<(&Shard, &TensorInfo)> {
        let folder = self.folder.display();
        let (shard, info) = self.find(name).with_context(|| {
            format!("the weights in {folder} have no tensor {name}; are they the ones that config.json describes?")
        })?;
        if let Some(shape) = shape.filter(|shape| info.shape != *shape) {
            bail!(
                "{name} in {folder} has shape {:?}, but config.json says {shape:?}; use the weights' own config",
                info.shape
            );
        }
        Ok((shard, info))
    }

    /// A tensor in f32.
    pub fn tensor(&self, name: &str, shape: Option<&[usize]>) -> Result<Tensor> {
        let (shard, info) = self.get(name, shape)?;
        let mut bytes = vec![0; info.data_offsets.1 - info.data_offsets.0];
        shard.read(info.data_offsets.0, &mut bytes)?;
        Ok(Tensor::from_raw_buffer(&bytes, info.dtype.try_into()?, &info.shape, &Device::Cpu)?.to_dtype(DType::F32)?)
    }

    /// Matrices, given by name and outputs, one on top of the other.
    pub fn stack(&self, parts: &[(String, usize)], inputs: usize) -> Result<Stack<'_>> {
        let found = parts.iter().map(|(name, outputs)| self.get(name, Some(&[*outputs, inputs])));
        let found = found.collect::<Result<Vec<_>>>()?;
        let dtype = found[0].1.dtype;
        ensure!(
            found.iter().all(|(_, info)| info.dtype == dtype),
            "{} and its siblings differ in precision",
            parts[0].0
        );
        Ok(Stack { parts: found, inputs, dtype: dtype.try_into()? })
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        const AGAIN: &str = "delete it and download or copy it again";
        const LARGEST_HEADER: u64 = 100_000_000;
        let (mut file, size) = (File::open(path)?, fs::metadata(path)?.len());
        let mut length = [0; 8];
        ensure!(size >= 8, "it is cut off at {size} bytes; {AGAIN}");
        file.read_exact(&mut length)?;
        ensure!(&length != b"version ", "it is a Git LFS pointer, not the weights; run `git lfs pull`");
        let length = u64::from_le_bytes(length);
        ensure!(length <= LARGEST_HEADER, "it is not a safetensors file; {AGAIN}");
        ensure!(8 + length <= size, "it is cut off at {size} bytes; {AGAIN}");
        let tensors: Metadata = serde_json::from_reader(std::io::BufReader::new(file.take(length)))
            .with_context(|| format!("its header is broken; {AGAIN}"))?;
        let expected = (8 + length).saturating_add(tensors.data_len() as u64);
        ensure!(size >= expected, "it is cut off at {size} of {expected} bytes; {AGAIN}");
        Ok(Self { path: path.into(), data_start: 8 + length, tensors })
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.data_start + offset as u64))?;
            file.read_exact(bytes)
        });
        read.with_context(|| format!("cannot read {}", self.path.display()))
    }
}

pub struct Stack<'a> {
    parts: Vec<(&'a Shard, &'a TensorInfo)>,
    inputs: usize,
    dtype: DType,
}

impl Matrix for Stack<'_> {
    fn dims(&self) -> (usize, usize) {
        (self.parts.iter().map(|(_, info)| info.shape[0]).sum(), self.inputs)
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn read(&self, first: usize, mut bytes: &mut [u8]) -> Result<()> {
        let mut skip = first * self.inputs * self.dtype.size_in_bytes();
        for (shard, info) in &self.parts {
            let (start, end) = info.data_offsets;
            let (now, later) = bytes.split_at_mut((end - start).saturating_sub(skip).min(bytes.len()));
            if !now.is_empty() {
                shard.read(start + skip, now)?;
            }
            (bytes, skip) = (later, skip.saturating_sub(end - start));
        }
        Ok(())
    }
}
