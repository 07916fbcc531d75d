//! The last hidden state of the slots that were queried or are part of a tail, so that what has been sampled can be
//! scored without another pass.

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ops::{Gpu, Ops, Slot};

pub enum States {
    /// Takes memory as it fills. The device is where the states are needed.
    Host(FxHashMap<Slot, Vec<f32>>, &'static Device),
    /// A row for each slot, so that no state crosses the bus.
    Gpu {
        gpu: &'static Gpu,
        rows: Tensor,
        kept: FxHashSet<Slot>,
    },
}

impl States {
    pub fn new(ops: Ops, slots: usize, width: usize) -> Result<Self> {
        let Some(gpu) = ops.gpu() else {
            return Ok(Self::Host(FxHashMap::default(), ops.device()));
        };
        Ok(Self::Gpu {
            gpu,
            rows: Tensor::zeros((slots, width), DType::F32, ops.device())?,
            kept: FxHashSet::default(),
        })
    }

    /// What a slot takes from the start.
    pub fn slot_bytes(ops: Ops, width: usize) -> usize {
        ops.gpu().map_or(0, |_| width * size_of::<f32>())
    }

    pub fn has(&self, slot: Slot) -> bool {
        match self {
            Self::Host(states, _) => states.contains_key(&slot),
            Self::Gpu { kept, .. } => kept.contains(&slot),
        }
    }

    pub fn forget(&mut self, slot: Slot) {
        match self {
            Self::Host(states, _) => drop(states.remove(&slot)),
            Self::Gpu { kept, .. } => drop(kept.remove(&slot)),
        }
    }

    /// `hidden` has a row for each of `slots`.
    pub fn keep(&mut self, slots: &[Slot], hidden: &Tensor) -> Result<()> {
        match self {
            Self::Host(states, _) => states.extend(slots.iter().copied().zip(hidden.to_vec2()?)),
            Self::Gpu { gpu, rows, kept } => {
                gpu.copy_rows(hidden, rows, (0..).zip(slots.iter().copied()))?;
                kept.extend(slots);
            }
        }
        Ok(())
    }

    /// A row for each of `slots`, which must have been kept.
    pub fn gather(&self, slots: &[Slot]) -> Result<Tensor> {
        match self {
            Self::Host(states, device) => {
                let rows: Vec<_> = slots.iter().map(|slot| &states[slot][..]).collect();
                Ok(Tensor::from_vec(rows.concat(), (slots.len(), ()), device)?)
            }
            Self::Gpu { gpu, rows, .. } => {
                let hidden = Tensor::zeros((slots.len(), rows.dim(1)?), DType::F32, rows.device())?;
                gpu.copy_rows(rows, &hidden, slots.iter().copied().zip(0..))?;
                Ok(hidden)
            }
        }
    }
}
