//! A batch as the kernels read it. Where each part starts depends on the number of rows alone, so one recorded graph
//! serves every batch of a bucket.

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::Gpu;
use crate::lm::ops::{Batch, Heads, Slot};

/// The rows that share a block of keys in shared memory.
pub(super) const TILE: usize = 64;
/// The slot of a row that only pads the batch.
const NO_SLOT: Slot = Slot::MAX;
/// Enough thread blocks to fill a large card, which holds two on each of its 132 multiprocessors.
const THREAD_BLOCKS: usize = 256;
/// Beyond this, launching costs little beside the arithmetic.
const MAX_BUCKET: usize = 256;

#[derive(Clone)]
pub struct Tree {
    /// With the padding.
    pub(super) rows: usize,
    pub(super) most_splits: usize,
    pub(super) last_slot: Slot,
    pub(super) list: Tensor,
    /// Room for the results of attention's splits.
    pub(super) partials: Tensor,
}

/// The rows that a batch is padded to, if it is small enough for a graph.
pub fn bucket(rows: usize) -> Option<usize> {
    let padded = if rows <= 8 {
        rows.next_power_of_two()
    } else {
        rows.next_multiple_of(if rows <= 64 { 8 } else { 32 })
    };
    (padded <= MAX_BUCKET).then_some(padded)
}

/// Among how many thread blocks a tile's keys are dealt out, so that few rows still fill the card.
pub(super) fn splits(rows: usize, heads: usize, most: usize) -> usize {
    (THREAD_BLOCKS / (rows.div_ceil(TILE) * heads)).clamp(1, most)
}

/// Each row's slot; each row's position; where each tile's blocks start, and where the last ends; five words for each
/// block, as the kernels' `KeyBlock`; and the blocks' slots.
fn words(batch: &Batch, rows: usize) -> Vec<u32> {
    let tile = |first: usize| batch.blocks(first.min(batch.len())..(first + TILE).min(batch.len()));
    let tiles: Vec<_> = (0..rows).step_by(TILE).map(tile).collect();
    let mut words = batch.slots().to_vec();
    words.resize(rows, NO_SLOT);
    words.extend(batch.positions().iter().map(|&position| position as u32));
    words.resize(2 * rows + 1, 0);
    tiles
        .iter()
        .for_each(|blocks| words.push(words[words.len() - 1] + blocks.len() as u32));
    let mut slots = words.len() + 5 * tiles.iter().flatten().count();
    for block in tiles.iter().flatten() {
        words.extend(
            [
                slots,
                block.slots.len(),
                block.start,
                block.rows.start,
                block.rows.end,
            ]
            .map(|word| word as u32),
        );
        slots += block.slots.len();
    }
    words.extend(tiles.iter().flatten().flat_map(|block| block.slots));
    words
}

impl Tree {
    /// With room for batches of up to so many rows.
    pub fn new(gpu: &Gpu, heads: Heads, rows: usize, most_splits: usize) -> Result<Self> {
        let most = (1..=rows)
            .map(|rows| splits(rows, heads.query, most_splits) * rows)
            .max()
            .unwrap_or(0);
        let partials = Tensor::zeros(
            most * heads.query * (heads.dim + 2),
            DType::F32,
            &gpu.device,
        )?;
        Ok(Self {
            rows: 0,
            most_splits,
            last_slot: 0,
            list: Tensor::zeros(1024, DType::U32, &gpu.device)?,
            partials,
        })
    }

    /// Puts a batch on the GPU, padded to `rows`. Returns whether the list had to move, which outdates all graphs.
    pub fn stage(&mut self, batch: &mut Batch, rows: usize) -> Result<bool> {
        let (words, device) = (words(batch, rows), self.partials.device());
        let moves = words.len() > self.list.elem_count();
        if moves {
            self.list = Tensor::zeros(4 * words.len(), DType::U32, device)?;
        }
        self.list.slice_set(&Tensor::new(words, device)?, 0, 0)?;
        (self.rows, self.last_slot) = (rows, batch.last_slot());
        batch.stage(self.clone());
        Ok(moves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fifty_rows_read_a_shared_prompt_once() {
        let (prompt, mut batch): (Vec<Slot>, _) = ((0..640).collect(), Batch::default());
        (0..50).for_each(|row| batch.push(&[&prompt[..], &[1000 + row]].concat()));
        let words = words(&batch, 56);
        assert_eq!(
            [words[49], words[50], words[56 + 49], words[56 + 50]],
            [1049, NO_SLOT, 640, 0]
        );
        // Ten blocks for all rows, and then one key for each.
        let slots = 2 * 56 + 2 + 5 * 60;
        assert_eq!(words[112..119], [0, 60, slots as u32, 64, 0, 0, 50]);
        assert_eq!(words[slots..], [prompt, (1000..1050).collect()].concat());
    }

    #[test]
    fn buckets_are_few_and_waste_little() {
        let buckets: Vec<_> = (1..=MAX_BUCKET).map(|rows| bucket(rows).unwrap()).collect();
        assert!(
            (1..)
                .zip(&buckets)
                .all(|(rows, &bucket)| rows <= bucket && bucket < 2 * rows)
        );
        assert_eq!(
            (
                buckets.chunk_by(|a, b| a == b).count(),
                buckets[49],
                bucket(MAX_BUCKET + 1)
            ),
            (17, 56, None)
        );
    }
}
