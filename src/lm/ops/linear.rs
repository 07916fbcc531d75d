//! Linear layers, with the weights at their stored precision in panels that the kernel reads front to back.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use candle_core::{CpuStorage, DType, Device, InplaceOp2, Layout, Tensor};
use half::{bf16, f16};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::kernel::dispatch;
use super::simd::{LANES, Simd, pair};
use super::tile::{Element, Product};
use super::{Columns, Ops, elements, elements_mut};

/// A panel is multiplied this many inputs at a time, so that it stays in the second-level cache.
const DEPTH: usize = 2048;

/// A weight matrix `(outputs, inputs)` that is read a few rows at a time, so that loading never holds two copies.
pub trait Matrix: Sync {
    fn dims(&self) -> (usize, usize);
    fn dtype(&self) -> DType;
    /// Fills `bytes` with whole rows, from `first` on.
    fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()>;
}

pub enum Linear {
    Packed(Packed),
    /// `(outputs, inputs)` in f32.
    Plain(Tensor),
}

impl Linear {
    pub fn new(ops: Ops, matrix: &impl Matrix) -> Result<Self> {
        if !ops.is_plain() {
            return Ok(Self::Packed(Packed::new(ops, matrix)?));
        }
        let ((outputs, inputs), dtype) = (matrix.dims(), matrix.dtype());
        let mut bytes = vec![0; outputs * inputs * dtype.size_in_bytes()];
        matrix.read(0, &mut bytes)?;
        Ok(Self::Plain(Tensor::from_raw_buffer(&bytes, dtype, &[outputs, inputs], &Device::Cpu)?.to_dtype(DType::F32)?))
    }

    /// Sets `out`, `(rows, outputs)`, to the product with `x`, `(rows, inputs)`.
    pub fn forward(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.apply(x, out, Output::Set)
    }

    /// Adds the product to `out`.
    pub fn add(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.apply(x, out, Output::Add)
    }

    /// As [`Self::forward`], with a column for each of `outputs`, which are in ascending order.
    pub fn forward_some(&self, x: &Tensor, outputs: &[u32], out: &Tensor) -> Result<()> {
        self.apply(x, out, Output::Some(outputs))
    }

    fn apply(&self, x: &Tensor, out: &Tensor, output: Output) -> Result<()> {
        let y = match self {
            Self::Packed(packed) => return Ok(out.inplace_op2(x, &Multiply { packed, output })?),
            Self::Plain(weights) => x.matmul(&weights.t()?)?,
        };
        let y = match output {
            Output::Set => y,
            Output::Add => (out + y)?,
            Output::Some(outputs) => y.index_select(&Tensor::new(outputs, x.device())?, 1)?,
        };
        Ok(out.slice_set(&y, 0, 0)?)
    }

    /// Rows of the weight matrix in f32: an embedding that shares its memory with a tied output layer.
    pub fn rows(&self, rows: &[u32]) -> Result<Tensor> {
        Ok(match self {
            Self::Plain(weights) => weights.index_select(&Tensor::new(rows, weights.device())?, 0)?,
            Self::Packed(packed) => {
                let values = with_element!(packed.dtype, E => packed.rows::<E>(rows));
                Tensor::from_vec(values, (rows.len(), packed.inputs), &Device::Cpu)?
            }
        })
    }
}

macro_rules! with_element {
    ($dtype:expr, $E:ident => $body:expr) => {
        match $dtype {
            DType::BF16 => with_element!(@ bf16, $E => $body),
            DType::F16 => with_element!(@ f16, $E => $body),
            _ => with_element!(@ f32, $E => $body),
        }
    };
    (@ $element:ty, $E:ident => $body:expr) => {{
        type $E = $element;
        $body
    }};
}
use with_element;

/// Panels of `width` outputs, each `(inputs, width)`; the last is filled up with zeros.
pub struct Packed {
    ops: Ops,
    dtype: DType,
    outputs: usize,
    inputs: usize,
    width: usize,
    memory: MmapMut,
}

impl Packed {
    fn new(ops: Ops, matrix: &impl Matrix) -> Result<Self> {
        let ((outputs, inputs), dtype) = (matrix.dims(), matrix.dtype());
        if !matches!(dtype, DType::BF16 | DType::F16 | DType::F32) {
            bail!("weights in {dtype:?} are not supported; use a checkpoint in bf16, f16 or f32");
        }
        ensure!(inputs > 0 && inputs % 2 == 0, "a layer with {inputs} inputs is not supported: widths must be even");
        let width = dispatch!(ops, S => S::WIDTH * LANES);
        let bytes = outputs.next_multiple_of(width) * inputs * dtype.size_in_bytes();
        let memory = MmapMut::map_anon(bytes).context("not enough memory for the model's weights")?;
        // Only a hint. Large pages load faster and spare the address cache while weights stream by.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        let mut packed = Self { ops, dtype, outputs, inputs, width, memory };
        with_element!(dtype, E => packed.fill::<E>(matrix))?;
        Ok(packed)
    }

    fn fill<E: Element>(&mut self, matrix: &impl Matrix) -> Result<()> {
        let Self { outputs, inputs, width, .. } = *self;
        let panels = bytemuck::cast_slice_mut::<u8, E>(&mut self.memory).par_chunks_mut(width * inputs);
        panels.enumerate().try_for_each_init(
            || bytemuck::zeroed_vec::<E>(width * inputs),
            |buffer, (index, panel)| {
                let rows = &mut buffer[..width.min(outputs - index * width) * inputs];
                matrix.read(index * width, bytemuck::cast_slice_mut(rows))?;
                if E::PAIRED {
                    transpose(rows.as_chunks::<2>().0, inputs / 2, panel.as_chunks_mut().0, width);
                } else {
                    transpose(rows, inputs, panel, width);
                }
                Ok(())
            },
        )
    }

    fn rows<E: Element + Into<f32>>(&self, rows: &[u32]) -> Vec<f32> {
        let weights: &[E] = bytemuck::cast_slice(&self.memory);
        let together = if E::PAIRED { 2 } else { 1 };
        let row = |&row: &u32| {
            let (panel, column) = (row as usize / self.width, row as usize % self.width);
            let panel = &weights[panel * self.width * self.inputs..][..self.width * self.inputs];
            panel.chunks(together).skip(column).step_by(self.width).flatten().map(|&weight| weight.into())
        };
        rows.iter().flat_map(row).collect()
    }
}

fn transpose<T: Copy>(from: &[T], from_stride: usize, to: &mut [T], to_stride: usize) {
    // A cache line of each row at a time, so that every line is fetched once.
    for (block, to) in to.chunks_mut(LANES * to_stride).enumerate() {
        for (column, row) in from.chunks_exact(from_stride).enumerate() {
            for (to, &value) in to.chunks_exact_mut(to_stride).zip(&row[block * LANES..]) {
                to[column] = value;
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Output<'a> {
    Set,
    Add,
    Some(&'a [u32]),
}

struct Multiply<'a> {
    packed: &'a Packed,
    output: Output<'a>,
}

impl InplaceOp2 for Multiply<'_> {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn cpu_fwd(&self, out: &mut CpuStorage, out_at: &Layout, x: &CpuStorage, x_at: &Layout) -> candle_core::Result<()> {
        let Packed { inputs, outputs, dtype, .. } = *self.packed;
        let (rows, columns) =
            (x_at.shape().dims2()?.0, if let Output::Some(some) = self.output { some.len() } else { outputs });
        if x_at.dims() != [rows, inputs] || out_at.dims() != [rows, columns] {
            candle_core::bail!(
                "a layer of {inputs} x {columns} cannot take {:?} to {:?}",
                x_at.shape(),
                out_at.shape()
            );
        }
        let (x, out) = (elements(x, x_at)?, Columns::new(elements_mut(out, out_at)?));
        with_element!(dtype, E => self.run::<E>(x, &out, columns));
        Ok(())
    }
}

impl Multiply<'_> {
    fn run<E: Element>(&self, x: &[f32], out: &Columns, columns: usize) {
        let Packed { ops, inputs, width, .. } = *self.packed;
        let weights: &[E] = bytemuck::cast_slice(&self.packed.memory);
        let rows = x.len() / inputs;
        let rounded = (E::PAIRED && dispatch!(ops, S => S::DOT)).then(|| round_to_pairs(ops, x, inputs));
        let (a, together) = rounded.as_deref().map_or((x, 1), |pairs| (pairs, 2));

        // A task is a panel and the columns of `out` that it fills.
        let mut tasks: Vec<(usize, Range<usize>)> = Vec::new();
        if let Output::Some(outputs) = self.output {
            for some in outputs.chunk_by(|a, b| *a as usize / width == *b as usize / width) {
                let first = tasks.last().map_or(0, |(_, before)| before.end);
                tasks.push((some[0] as usize / width, first..first + some.len()));
            }
        } else {
            tasks.extend((0..columns).step_by(width).map(|first| (first / width, first..columns.min(first + width))));
        }
        let buffer = || vec![0.0; rows * width];
        tasks.into_par_iter().for_each_init(buffer, |sums, (panel, filled)| dispatch!(ops, S => {
            let panel = &weights[panel * width * inputs..][..width * inputs];
            for first in (0..inputs).step_by(DEPTH) {
                let product = Product {
                    rows,
                    pairs: DEPTH.min(inputs - first) / 2,
                    a: a[first / together..].as_ptr(),
                    a_stride: inputs / together,
                    b: panel[first * width..].as_ptr(),
                    b_stride: width,
                    c: sums.as_mut_ptr(),
                    c_stride: width,
                    accumulate: first > 0,
                };
                // SAFETY: `a`, `panel` and `sums` have these shapes, and `width` is that of `S`.
                unsafe { product.run::<S, true>() };
            }
            for (row, sums) in sums.chunks_exact(S::WIDTH * LANES).enumerate() {
                // SAFETY: no other task has these columns.
                let out = unsafe { out.part(row * columns + filled.start, filled.len()) }.iter_mut();
                match self.output {
                    Output::Set => out.zip(sums).for_each(|(out, sum)| *out = *sum),
                    Output::Add => out.zip(sums).for_each(|(out, sum)| *out += sum),
                    Output::Some(some) => out.zip(&some[filled.clone()]).for_each(|(out, &i)| *out = sums[i as usize % width]),
                }
            }
        }));
    }
}

fn round_to_pairs(ops: Ops, x: &[f32], inputs: usize) -> Vec<f32> {
    let mut pairs = vec![0.0; x.len() / 2];
    pairs.par_chunks_mut(inputs / 2).zip(x.par_chunks(inputs)).with_min_len(4).for_each(|(pairs, x)| {
        dispatch!(ops, S => pairs.iter_mut().zip(x.as_chunks().0).for_each(|(to, &[a, b])| *to = pair(a, b)));
    });
    pairs
}
