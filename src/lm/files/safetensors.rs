//! Weights in safetensors files, checked before anything is loaded.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::GgmlDType;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use super::checkpoint::{AGAIN, Checkpoint, Place, Stored, open_weights};
use crate::text::read_json;

pub const INDEX: &str = "model.safetensors.index.json";

/// The weight files that a model folder should hold. Only the index counts, as some folders hold a second copy.
pub fn shard_names(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let index = folder.join(INDEX);
    if !index.exists() {
        return Ok(["model.safetensors".into()].into());
    }
    let names: BTreeSet<String> = read_json::<Index>(&index)?
        .weight_map
        .into_values()
        .collect();
    let stray = names
        .iter()
        .find(|name| Path::new(name).file_name() != Some(name.as_ref()));
    if let Some(name) = stray {
        bail!(
            "{} names {name}, which is outside its folder",
            index.display()
        );
    }
    Ok(names)
}

pub fn open(folder: &Path) -> Result<Checkpoint> {
    let mut tensors = HashMap::new();
    for name in shard_names(folder)? {
        let path = folder.join(name);
        ensure!(
            path.exists(),
            "{} is missing: {}",
            path.display(),
            advice(folder)
        );
        tensors.extend(
            shard(path.as_path().into())
                .with_context(|| format!("cannot load {}", path.display()))?,
        );
    }
    Ok(Checkpoint {
        place: folder.into(),
        tensors,
    })
}

/// What to do about a folder that lacks a file.
pub fn advice(folder: &Path) -> &'static str {
    let has = |end: &str| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries
            .map(|entry| entry.file_name())
            .any(|name| name.to_string_lossy().ends_with(end))
    };
    if has("adapter_config.json") {
        "the folder holds an adapter; merge it into its base model first"
    } else if has(".gguf") {
        "the folder holds a GGUF file; give that file as the model"
    } else if !has(".safetensors") && (has(".bin") || has(".pth")) {
        "the folder has PyTorch .bin weights; save the model as safetensors"
    } else {
        "copy or download it into the folder"
    }
}

fn shard(path: Arc<Path>) -> Result<Vec<(String, Stored)>> {
    const LARGEST_HEADER: u64 = 100_000_000;
    let (file, size, start) = open_weights(&path)?;
    let length = u64::from_le_bytes(start);
    ensure!(
        length <= LARGEST_HEADER,
        "it is not a safetensors file; {AGAIN}"
    );
    ensure!(8 + length <= size, "it is cut off at {size} bytes; {AGAIN}");
    let header: Metadata = serde_json::from_reader(BufReader::new(file.take(length)))
        .with_context(|| format!("its header is broken; {AGAIN}"))?;
    let expected = (8 + length).saturating_add(header.data_len() as u64);
    ensure!(
        size >= expected,
        "it is cut off at {size} of {expected} bytes; {AGAIN}"
    );

    let stored = header.tensors().into_iter().filter_map(|(name, info)| {
        let dtype = match info.dtype {
            Dtype::BF16 => GgmlDType::BF16,
            Dtype::F16 => GgmlDType::F16,
            Dtype::F32 => GgmlDType::F32,
            _ => return None,
        };
        let offset = 8 + length + info.data_offsets.0 as u64;
        Some((
            name,
            Stored {
                place: Place::File(path.clone(), offset),
                dtype,
                shape: info.shape.clone(),
                interleaved: None,
            },
        ))
    });
    Ok(stored.collect())
}
