//! Where each weight lies on disk, under its name in transformers.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use candle_core::Tensor;
use candle_core::quantized::GgmlDType;

use crate::lm::ops::{Format, Matrix, Ops, dequantize};

/// What to do about a damaged file.
pub const AGAIN: &str = "delete it and download or copy it again";

pub struct Checkpoint {
    /// The folder or file, for messages.
    pub(super) place: PathBuf,
    pub(super) tensors: HashMap<String, Stored>,
}

#[derive(Clone)]
pub struct Stored {
    pub(super) place: Place,
    pub(super) dtype: GgmlDType,
    pub(super) shape: Vec<usize>,
    /// The size of a head whose two rotary halves are stored as alternating rows.
    pub(super) interleaved: Option<usize>,
}

#[derive(Clone)]
pub enum Place {
    /// With the offset in it.
    File(Arc<Path>, u64),
    /// Made up from this seed.
    Random(u64),
}

impl Checkpoint {
    pub fn is_quantized(&self) -> bool {
        self.tensors
            .values()
            .any(|stored| stored.dtype.block_size() > 1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Stored> {
        let place = self.place.display();
        let stored = self.tensors.get(name).with_context(|| {
            format!("the weights in {place} have no tensor {name} in floating point; do they belong to the config?")
        })?;
        let found = &stored.shape;
        ensure!(
            found == shape,
            "{name} in {place} has shape {found:?}, but the config says {shape:?}; use the weights' own config"
        );
        Ok(stored.clone())
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        Ok(self.get(name, &[length])?.tensor()?.to_vec1()?)
    }

    /// Every tensor, in f32.
    pub fn load_all(&self) -> Result<HashMap<String, Tensor>> {
        self.tensors
            .iter()
            .map(|(name, stored)| Ok((name.clone(), stored.tensor()?)))
            .collect()
    }

    /// The memory that the weights take once they are loaded.
    pub fn bytes(&self, ops: Ops, int8: bool) -> Result<usize> {
        let bytes = |stored: &Stored| {
            let format = if ops.is_plain() {
                Format::F32
            } else {
                Format::new(stored.dtype, stored.dims().1, int8)?
            };
            if ops.gpu().is_some() && stored.dtype.block_size() > 1 {
                return Ok(stored.dims().0 * stored.row_bytes());
            }
            Ok(format.bytes(stored.shape.iter().product()))
        };
        self.tensors.values().map(bytes).sum()
    }
}

impl Stored {
    pub(super) fn tensor(&self) -> Result<Tensor> {
        Ok(dequantize(self)?.reshape(&self.shape[..])?)
    }
}

impl Matrix for Stored {
    fn dims(&self) -> (usize, usize) {
        self.shape
            .split_last()
            .map_or((1, 1), |(&inputs, outputs)| {
                (outputs.iter().product(), inputs)
            })
    }

    fn dtype(&self) -> GgmlDType {
        self.dtype
    }

    fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()> {
        let (path, offset) = match &self.place {
            Place::File(path, offset) => (path, offset),
            Place::Random(seed) => {
                let rows = (first as u64..).zip(bytes.chunks_mut(self.row_bytes()));
                rows.for_each(|(row, bytes)| {
                    super::random::fill(seed ^ row, self.dtype, self.shape.len() == 1, bytes)
                });
                return Ok(());
            }
        };
        let stored_row = |row: usize| {
            self.interleaved.map_or(row, |dim| {
                row - row % dim + 2 * (row % (dim / 2)) + row % dim / (dim / 2)
            })
        };
        let at_once = if self.interleaved.is_some() {
            self.row_bytes()
        } else {
            bytes.len().max(1)
        };
        let read = File::open(path).and_then(|mut file| {
            (first..)
                .zip(bytes.chunks_mut(at_once))
                .try_for_each(|(row, bytes)| {
                    file.seek(SeekFrom::Start(
                        offset + (stored_row(row) * self.row_bytes()) as u64,
                    ))?;
                    file.read_exact(bytes)
                })
        });
        read.with_context(|| format!("cannot read {}", path.display()))
    }
}

/// Opens a weight file, and returns it with its size and its first eight bytes, which it is positioned after.
pub(super) fn open_weights(path: &Path) -> Result<(File, u64, [u8; 8])> {
    let (mut file, mut start) = (File::open(path)?, [0; 8]);
    let size = file.metadata()?.len();
    ensure!(size >= 8, "it is cut off at {size} bytes; {AGAIN}");
    file.read_exact(&mut start)?;
    ensure!(
        &start != b"version ",
        "it is a Git LFS pointer, not the weights; run `git lfs pull`"
    );
    Ok((file, size, start))
}
