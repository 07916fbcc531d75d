//! A batch as the kernels read it. Where each part starts depends on the number of rows alone, so one recorded graph
//! serves every batch of a bucket.

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::Gpu;
use crate::lm::ops::{Batch, Heads, Slot};

/// The rows that share a block of keys in shared memory, and the keys of a block.
pub(super) const TILE: usize = 64;
/// The slot of a row that only pads the batch.
const NO_SLOT: Slot = Slot::MAX;
/// The thread blocks of attention that one multiprocessor holds at once.
const RESIDENT: usize = 3;
/// Beyond this, launching costs little beside the arithmetic.
const MAX_BUCKET: usize = 256;

#[derive(Clone)]
pub struct Tree {
    /// With the padding.
    pub(super) rows: usize,
    /// The splits that one tile gets if it is the only one.
    most_splits: usize,
    /// The tiles and splits that the card works on at once.
    places: usize,
    pub(super) last_slot: Slot,
    pub(super) list: Tensor,
    /// Room for the results of attention's splits.
    pub(super) partials: Tensor,
}

/// A cached token, and the neighbouring rows of a tile that all attend to it.
#[derive(Debug, PartialEq)]
struct Key {
    slot: Slot,
    position: u32,
    first_row: usize,
    end_row: usize,
}

/// The rows that a batch is padded to, if it is small enough for a graph.
pub fn bucket(rows: usize) -> Option<usize> {
    let padded = match rows {
        ..=8 => rows.next_power_of_two(),
        9..=64 => rows.next_multiple_of(8),
        _ => rows.next_multiple_of(32),
    };
    (padded <= MAX_BUCKET).then_some(padded)
}

/// The keys on the paths of a tile's rows. One that neighbouring rows share is listed once.
fn keys(paths: &[&[Slot]]) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    // The keys of the row before, by position.
    let mut open: Vec<usize> = Vec::new();
    for (row, path) in paths.iter().enumerate() {
        // In a tree, paths that meet at a slot are the same above it.
        let shared = open.partition_point(|&index| {
            let key = &keys[index];
            path.get(key.position as usize) == Some(&key.slot)
        });
        for index in open.drain(shared..) {
            keys[index].end_row = row;
        }
        for (position, &slot) in path.iter().enumerate().skip(shared) {
            open.push(keys.len());
            keys.push(Key {
                slot,
                position: position as u32,
                first_row: row,
                end_row: paths.len(),
            });
        }
    }
    keys
}

/// Appends the kernels' `KeyBlock`.
fn push_block(words: &mut Vec<u32>, keys: &[Key]) {
    // A short block repeats a key that no row sees there, as an unused slot could hold a NaN.
    let padded = || keys.iter().chain(std::iter::repeat(&keys[0])).take(TILE);
    words.extend(padded().map(|key| key.slot));
    words.extend(padded().map(|key| key.position));

    let mut changes = [0_u64; TILE + 1];
    for (bit, key) in keys.iter().enumerate() {
        changes[key.first_row] ^= 1 << bit;
        changes[key.end_row] ^= 1 << bit;
    }
    let mut seen = 0;
    for change in &changes[..TILE] {
        seen ^= change;
        words.extend([seen as u32, (seen >> 32) as u32]);
    }
}

/// Each row's slot; each row's position; where each tile's blocks start, and where the last ends; and the blocks.
/// Also returns the highest slot among them.
fn words(batch: &Batch, rows: usize) -> (Vec<u32>, Slot) {
    let mut words = batch.slots().to_vec();
    words.resize(rows, NO_SLOT);
    words.extend(batch.positions().iter().map(|&position| position as u32));
    let starts = 2 * rows;
    let tiles = rows.div_ceil(TILE);
    words.resize(starts + tiles + 1, 0);

    let paths: Vec<_> = batch.paths().collect();
    let mut paths = paths.chunks(TILE);
    let mut last_slot = 0;
    for tile in 0..tiles {
        let keys = keys(paths.next().unwrap_or_default());
        last_slot = keys.iter().map(|key| key.slot).fold(last_slot, Slot::max);
        words[starts + tile + 1] = words[starts + tile] + keys.len().div_ceil(TILE) as u32;
        for block in keys.chunks(TILE) {
            push_block(&mut words, block);
        }
    }
    (words, last_slot)
}

impl Tree {
    /// With room for batches of up to so many rows.
    pub fn new(gpu: &Gpu, heads: Heads, rows: usize, most_splits: usize) -> Result<Self> {
        let places = RESIDENT * gpu.multiprocessors / heads.query;
        let partial_rows = (most_splits * rows).min(places * TILE).max(1);
        let partials = partial_rows * heads.query * (heads.dim + 2);
        Ok(Self {
            rows: 0,
            most_splits,
            places,
            last_slot: 0,
            list: Tensor::zeros(1024, DType::U32, &gpu.device)?,
            partials: Tensor::zeros(partials, DType::F32, &gpu.device)?,
        })
    }

    /// Among how many thread blocks a tile's keys are dealt out, so that few rows still fill the card.
    pub(super) fn splits(&self) -> usize {
        (self.places / self.rows.div_ceil(TILE)).clamp(1, self.most_splits)
    }

    /// Puts a batch on the GPU, padded to `rows`. Returns whether the list had to move, which outdates all graphs.
    /// After an error it has not moved.
    pub fn stage(&mut self, batch: &mut Batch, rows: usize) -> Result<bool> {
        let device = self.partials.device();
        let (words, last_slot) = words(batch, rows);
        let moves = words.len() > self.list.elem_count();
        let list = if moves {
            Tensor::zeros(4 * words.len(), DType::U32, device)?
        } else {
            self.list.clone()
        };
        list.slice_set(&Tensor::new(words, device)?, 0, 0)?;
        self.list = list;
        self.rows = rows;
        self.last_slot = last_slot;
        batch.stage(self.clone());
        Ok(moves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fifty_rows_read_a_shared_prompt_once_and_their_own_keys_in_one_block() {
        let prompt: Vec<Slot> = (0..650).collect();
        let mut batch = Batch::default();
        for row in 0..50 {
            batch.push(&[&prompt[..], &[1000 + row]].concat());
        }
        let (words, last_slot) = words(&batch, 56);
        assert_eq!(last_slot, 1049);
        assert_eq!(words[49..51], [1049, NO_SLOT]);
        assert_eq!(words[56 + 49..56 + 51], [650, 0]);
        assert_eq!(words[112..114], [0, 11]);

        let last_block = words.last_chunk::<{ 4 * TILE }>().unwrap();
        let slots: Vec<_> = (640..650).chain(1000..1050).chain([640; 4]).collect();
        assert_eq!(last_block[..TILE], slots);
        let seen = last_block[2 * TILE..].as_chunks::<2>().0;
        assert_eq!(seen[0], [0x3ff | 1 << 10, 0]);
        assert_eq!(seen[49], [0x3ff, 1 << (59 - 32)]);
        assert_eq!(seen[50], [0, 0]);
    }

    #[test]
    fn a_key_that_distant_rows_share_is_listed_for_each() {
        let keys = keys(&[&[7, 8], &[7], &[9], &[7, 8]]);
        let listed = keys
            .iter()
            .map(|key| (key.slot, key.first_row..key.end_row));
        assert_eq!(
            Vec::from_iter(listed),
            [(7, 0..2), (8, 0..1), (9, 2..3), (7, 3..4), (8, 3..4)]
        );
    }

    #[test]
    fn buckets_are_few_and_waste_little() {
        let buckets: Vec<_> = (1..=MAX_BUCKET).map(|rows| bucket(rows).unwrap()).collect();
        for (rows, bucket) in (1..).zip(&buckets) {
            assert!((rows..2 * rows).contains(bucket));
        }
        assert_eq!(buckets.chunk_by(|a, b| a == b).count(), 17);
        assert_eq!(bucket(50), Some(56));
        assert_eq!(bucket(MAX_BUCKET + 1), None);
    }
}
