//! Tree attention. A block of keys is read once for all the rows beneath it, as two matrix products, and the blocks
//! are merged in the order of position by a running log-sum-exp.

use std::ops::Range;

use candle_core::{CpuStorage, DType, InplaceOp3, Layout, Result, Tensor};
use half::f16;
use rayon::prelude::*;

use super::batch::{BLOCK, Block};
use super::kernel::dispatch;
use super::math::{exp, reduce};
use super::simd::{LANES, Simd};
use super::tile::Product;
use super::{Batch, Columns, Heads, LayerCache, Ops, Slot, elements, elements_mut};

/// Queries whose scores are held at once: few enough for the first-level cache, and whole tiles of either height.
const QUERIES: usize = 30;

/// Sets `out`, `(rows, query heads * dim)`, for the queries in `qkv`, whose keys and values are already in `cache`.
pub fn attend(
    ops: Ops,
    batch: &Batch,
    qkv: &Tensor,
    cache: &LayerCache,
    out: &Tensor,
) -> anyhow::Result<()> {
    if let Some(gpu) = ops.gpu() {
        return gpu.attend(batch, qkv, cache, out);
    }
    if ops.is_plain() {
        return Ok(out.slice_set(&plain(batch, qkv, cache)?.contiguous()?, 0, 0)?);
    }
    Ok(out.inplace_op3(
        qkv,
        &cache.vectors,
        &Attention {
            ops,
            batch,
            heads: cache.heads,
            window: cache.window,
        },
    )?)
}

fn plain(batch: &Batch, qkv: &Tensor, cache: &LayerCache) -> Result<Tensor> {
    let (heads, device) = (cache.heads, qkv.device());
    let queries =
        qkv.narrow(1, 0, heads.query * heads.dim)?
            .reshape(((), heads.query, heads.dim))?;
    let mut slots: Vec<Slot> = batch.paths().flatten().copied().collect();
    slots.sort_unstable();
    slots.dedup();
    let mut mask = vec![f32::NEG_INFINITY; batch.len() * slots.len()];
    for (mask, path) in mask.chunks_mut(slots.len()).zip(batch.paths()) {
        path.iter()
            .rev()
            .take(cache.window)
            .for_each(|slot| mask[slots.partition_point(|other| other < slot)] = 0.0);
    }
    let mask = Tensor::from_vec(mask, (batch.len(), slots.len()), device)?;
    let gather = |first: usize| {
        let vectors = (0..heads.query).map(|head| first + head * heads.kv / heads.query);
        let rows = vectors.flat_map(|vector| {
            slots
                .iter()
                .map(move |&slot| heads.row(slot, vector) as u32)
        });
        let vectors = cache
            .vectors
            .index_select(&Tensor::from_iter(rows, device)?, 0)?
            .narrow(1, 0, heads.dim)?;
        vectors
            .to_dtype(DType::F32)?
            .reshape((heads.query, slots.len(), heads.dim))
    };
    let scores = (queries
        .transpose(0, 1)?
        .contiguous()?
        .matmul(&gather(0)?.t()?)?
        / (heads.dim as f64).sqrt())?;
    let weights = candle_nn::ops::softmax_last_dim(&scores.broadcast_add(&mask)?)?;
    weights
        .matmul(&gather(heads.kv)?)?
        .transpose(0, 1)?
        .flatten_from(1)
}

struct Attention<'a> {
    ops: Ops,
    batch: &'a Batch,
    heads: Heads,
    window: usize,
}

impl InplaceOp3 for Attention<'_> {
    fn name(&self) -> &'static str {
        "tree-attention"
    }

    fn cpu_fwd(
        &self,
        out: &mut CpuStorage,
        out_at: &Layout,
        qkv: &CpuStorage,
        qkv_at: &Layout,
        cache: &CpuStorage,
        cache_at: &Layout,
    ) -> Result<()> {
        let Self {
            ops,
            batch,
            heads,
            window,
        } = *self;
        let (qkv, cache) = (
            elements::<f32>(qkv, qkv_at)?,
            elements::<f16>(cache, cache_at)?,
        );
        // Rows are only split where the heads alone would leave threads idle, as each part reads the keys again.
        let part = batch
            .len()
            .div_ceil((3 * rayon::current_num_threads()).div_ceil(heads.kv));
        let parts = (0..batch.len())
            .step_by(part)
            .map(|first| first..batch.len().min(first + part));
        let parts: Vec<_> = parts
            .map(|rows| (batch.blocks(rows.clone()), rows))
            .collect();
        let out = Columns::new(elements_mut(out, out_at)?);
        (0..heads.kv * parts.len())
            .into_par_iter()
            .for_each(|task| {
                let (blocks, rows) = &parts[task % parts.len()];
                let task = Task {
                    heads,
                    window,
                    head: task / parts.len(),
                    rows,
                    positions: batch.positions(),
                    cache,
                };
                // SAFETY: no other task has this head and these rows of `out`.
                dispatch!(ops, |S| unsafe { task.run::<S>(blocks, qkv, &out) });
            });
        Ok(())
    }
}

/// The queries of some rows that share one KV head.
struct Task<'a> {
    heads: Heads,
    window: usize,
    head: usize,
    rows: &'a Range<usize>,
    positions: &'a [usize],
    cache: &'a [f16],
}

/// A softmax's running state.
#[derive(Clone, Copy)]
struct Running {
    peak: f32,
    total: f32,
}

impl Task<'_> {
    /// # Safety
    /// The CPU runs `S`, and nothing else uses this task's part of it.
    #[inline(always)]
    unsafe fn run<S: Simd>(&self, blocks: &[Block], qkv: &[f32], out: &Columns) {
        let Heads {
            query: heads,
            kv,
            dim,
        } = self.heads;
        let (group, width) = (heads / kv, S::WIDTH * LANES);
        let (count, padded) = (self.rows.len() * group, dim.next_multiple_of(width));
        let offset = |query: usize, row_width: usize| {
            (self.rows.start + query / group) * row_width
                + (self.head * group + query % group) * dim
        };

        let mut memory = vec![0.0; LANES + (2 * padded + QUERIES) * BLOCK + count * (padded + dim)];
        let aligned = memory.as_ptr().align_offset(LANES * size_of::<f32>());
        let (keys, rest) = memory[aligned..].split_at_mut(padded * BLOCK);
        let (values, rest) = rest.split_at_mut(BLOCK * padded);
        let (scores, rest) = rest.split_at_mut(QUERIES * BLOCK);
        let (sums, queries) = rest.split_at_mut(count * padded);
        let mut running = vec![
            Running {
                peak: f32::MIN,
                total: 0.0
            };
            count
        ];
        let scale = (dim as f32).sqrt().recip();
        for (query, to) in queries.chunks_mut(dim).take(count).enumerate() {
            to.iter_mut()
                .zip(&qkv[offset(query, self.heads.qkv())..])
                .for_each(|(to, from)| *to = from * scale);
        }

        for (index, block) in blocks.iter().enumerate() {
            let len = block.slots.len();
            let next = blocks.get(index + 1).map_or(&[][..], |next| next.slots);
            unsafe { self.widen::<S>(block.slots, next, keys, values, padded) };
            let (start, end) = (
                block.rows.start - self.rows.start,
                block.rows.end - self.rows.start,
            );
            for first in (start * group..end * group).step_by(QUERIES) {
                let rows = QUERIES.min(end * group - first);
                let sums = &mut sums[first * padded..][..rows * padded];
                for column in (0..len).step_by(width) {
                    let product = Product {
                        rows,
                        pairs: dim / 2,
                        a: queries[first * dim..].as_ptr(),
                        a_stride: dim,
                        b: keys[column..].as_ptr(),
                        b_stride: BLOCK,
                        c: scores[column..].as_mut_ptr(),
                        c_stride: BLOCK,
                        accumulate: false,
                    };
                    // SAFETY: the buffers were sized above, and `width` divides `BLOCK`.
                    unsafe { product.run::<S, false>() };
                }
                for (query, (scores, sum)) in (first..).zip(
                    scores
                        .as_chunks_mut()
                        .0
                        .iter_mut()
                        .zip(sums.chunks_mut(padded)),
                ) {
                    let end = self.positions[self.rows.start + query / group] + 1;
                    let visible = [end.saturating_sub(self.window), end]
                        .map(|at| at.saturating_sub(block.start).min(BLOCK));
                    running[query].absorb(scores, visible, sum);
                }
                for column in (0..padded).step_by(width) {
                    let product = Product {
                        rows,
                        pairs: len.div_ceil(2),
                        a: scores.as_ptr(),
                        a_stride: BLOCK,
                        b: values[column..].as_ptr(),
                        b_stride: padded,
                        c: sums[column..].as_mut_ptr(),
                        c_stride: padded,
                        accumulate: true,
                    };
                    // SAFETY: the buffers were sized above, and `width` divides `padded`.
                    unsafe { product.run::<S, false>() };
                }
            }
        }

        for (query, (sum, running)) in sums.chunks(padded).zip(running).enumerate() {
            let out = unsafe { out.part(offset(query, heads * dim), dim) };
            out.iter_mut()
                .zip(sum)
                .for_each(|(out, sum)| *out = sum / running.total);
        }
    }

    #[inline(always)]
    fn vector(&self, slot: Slot, vector: usize) -> &[f16] {
        &self.cache[self.heads.row(slot, vector) * self.heads.stride()..][..self.heads.stride()]
    }

    /// Brings a block into f32: `keys` as `(padded, BLOCK)` and `values` as `(BLOCK, padded)`.
    /// What lies past the block's end stays finite, and gets a weight of exactly 0.
    ///
    /// The `next` block is fetched bit by bit meanwhile: a sample's own tokens are scattered over the cache, where
    /// the hardware cannot foresee them.
    #[inline(always)]
    unsafe fn widen<S: Simd>(
        &self,
        slots: &[Slot],
        next: &[Slot],
        keys: &mut [f32],
        values: &mut [f32],
        padded: usize,
    ) {
        let stride = self.heads.stride();
        let (mut next_keys, mut next_values) = (next.iter(), next.iter());
        for (index, slots) in slots.chunks(8).enumerate() {
            let rows: [_; 8] = std::array::from_fn(|i| {
                self.vector(slots[i.min(slots.len() - 1)], self.head)
                    .as_ptr()
            });
            for first in (0..stride).step_by(8) {
                self.prefetch::<S>(next_keys.next(), self.head);
                let to = keys[first * BLOCK + index * 8..].as_mut_ptr();
                // SAFETY: eight divides `stride` and `BLOCK`, and `stride` is at most `padded`.
                unsafe { S::transpose(rows.map(|row| row.wrapping_add(first)), to, BLOCK) };
            }
        }
        for (&slot, to) in slots.iter().zip(values.chunks_exact_mut(padded)) {
            self.prefetch::<S>(next_values.next(), self.heads.kv + self.head);
            let from = self.vector(slot, self.heads.kv + self.head);
            let from = from.as_chunks::<LANES>().0;
            for (from, to) in from.iter().zip(to.as_chunks_mut::<LANES>().0) {
                // SAFETY: both are one vector long.
                unsafe { S::store(to.as_mut_ptr(), S::load_f16(from.as_ptr())) };
            }
        }
    }

    #[inline(always)]
    fn prefetch<S: Simd>(&self, slot: Option<&Slot>, vector: usize) {
        if let Some(&slot) = slot {
            self.vector(slot, vector)
                .chunks(32)
                .for_each(|line| S::prefetch(line.as_ptr().cast()));
        }
    }
}

impl Running {
    /// Turns a block's visible scores into weights, and rescales what was summed before it to the new peak.
    #[inline(always)]
    fn absorb(&mut self, scores: &mut [f32; BLOCK], [first, end]: [usize; 2], sum: &mut [f32]) {
        scores[..first].fill(f32::NEG_INFINITY);
        scores[end..].fill(f32::NEG_INFINITY);
        let peak = reduce(scores, self.peak, |x| x, |a, b| if a > b { a } else { b });
        if peak > self.peak {
            let shrink = exp(self.peak - peak);
            sum.iter_mut().for_each(|sum| *sum *= shrink);
            *self = Self {
                peak,
                total: self.total * shrink,
            };
        }
        scores
            .iter_mut()
            .for_each(|score| *score = exp(*score - peak));
        self.total += reduce(scores, 0.0, |x| x, |a, b| a + b);
    }
}
