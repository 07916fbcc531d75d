//! A weight matrix at its stored precision, in panels of columns that the kernels read front to back.

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::GgmlDType;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::kernel::dispatch;
use super::quant::{self, Block, INT8, Quant};
use super::simd::{LANES, Simd, pair};
use super::tile::{Element, Product};
use super::{Ops, integer};

/// A panel of floats is multiplied this many inputs at a time, so that it stays in the second-level cache.
const DEPTH: usize = 2048;

/// A weight matrix `(outputs, inputs)` that is read a few rows at a time, so that loading never holds two copies.
pub trait Matrix: Sync {
    fn dims(&self) -> (usize, usize);
    fn dtype(&self) -> GgmlDType;
    /// Fills `bytes` with whole rows, from `first` on.
    fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()>;

    fn row_bytes(&self) -> usize {
        self.dims().1 / self.dtype().block_size() * self.dtype().type_size()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Bf16,
    F16,
    F32,
    Quant(Quant),
}

impl Format {
    /// How a stored type is held. With `int8`, floats are rounded wherever a row is whole blocks.
    pub fn new(dtype: GgmlDType, inputs: usize, int8: bool) -> Result<Self> {
        Ok(match (Quant::of(dtype), dtype) {
            (Some(quant), _) => Self::Quant(quant),
            (_, GgmlDType::BF16 | GgmlDType::F16 | GgmlDType::F32)
                if int8 && inputs.is_multiple_of(INT8.block) =>
            {
                Self::Quant(INT8)
            }
            (_, GgmlDType::BF16) => Self::Bf16,
            (_, GgmlDType::F16) => Self::F16,
            (_, GgmlDType::F32) => Self::F32,
            _ => bail!(
                "weights in {dtype:?} are not supported; choose a file in Q4_K_M, Q5_K_M, Q6_K, Q8_0 or Q4_0"
            ),
        })
    }

    /// The memory that so many weights take.
    pub fn bytes(self, weights: usize) -> usize {
        match self {
            Self::Bf16 | Self::F16 => 2 * weights,
            Self::F32 => 4 * weights,
            Self::Quant(quant) => weights / quant.block * quant.bytes(),
        }
    }
}

/// What a format's kernel takes in place of activations in f32.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Bf16,
    Bytes { block: usize },
}

/// Panels of `width` outputs; the last is filled up with zeros.
pub struct Packed {
    ops: Ops,
    format: Format,
    pub outputs: usize,
    pub inputs: usize,
    pub width: usize,
    memory: MmapMut,
}

impl Packed {
    pub fn new(ops: Ops, matrix: &impl Matrix, format: Format) -> Result<Self> {
        let ((outputs, inputs), dtype) = (matrix.dims(), matrix.dtype());
        let multiple = dtype.block_size().max(2);
        ensure!(
            inputs.is_multiple_of(multiple),
            "a layer in {dtype:?} needs a multiple of {multiple} inputs, not {inputs}"
        );
        let width = dispatch!(ops, |S| S::WIDTH * LANES);
        let bytes = format.bytes(outputs.next_multiple_of(width) * inputs);
        let mut memory =
            MmapMut::map_anon(bytes).context("not enough memory for the model's weights")?;
        // Only a hint. Large pages load faster and spare the address cache while weights stream by.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();

        // Words, so that the buffer is aligned for every type.
        let buffer = || vec![0_u32; (width * matrix.row_bytes()).div_ceil(4)];
        let panels = memory
            .par_chunks_mut(format.bytes(width * inputs))
            .enumerate();
        panels.try_for_each_init(buffer, |buffer, (index, panel)| {
            let rows = &mut bytemuck::cast_slice_mut(buffer)
                [..width.min(outputs - index * width) * matrix.row_bytes()];
            matrix.read(index * width, rows)?;
            match format {
                // A pair of bf16 stays together.
                Format::Bf16 => transpose::<u32>(rows, inputs / 2, panel, width),
                Format::F16 => transpose::<u16>(rows, inputs, panel, width),
                Format::F32 => transpose::<u32>(rows, inputs, panel, width),
                Format::Quant(quant) => dispatch!(ops, |S| {
                    let mut blocks = Vec::new();
                    for (column, row) in rows.chunks(matrix.row_bytes()).enumerate() {
                        to_blocks(dtype, row, &mut blocks);
                        quant.pack(&blocks, panel, column, width);
                    }
                }),
            }
            anyhow::Ok(())
        })?;
        Ok(Self {
            ops,
            format,
            outputs,
            inputs,
            width,
            memory,
        })
    }

    fn panel(&self, index: usize) -> &[u8] {
        let bytes = self.format.bytes(self.width * self.inputs);
        &self.memory[index * bytes..][..bytes]
    }

    /// Appends a row of the matrix as f32.
    pub fn row(&self, row: usize, values: &mut Vec<f32>) {
        fn floats<E: Element + Into<f32>>(
            panel: &[u8],
            column: usize,
            width: usize,
            values: &mut Vec<f32>,
        ) {
            let weights =
                bytemuck::cast_slice::<u8, E>(panel).chunks(if E::PAIRED { 2 } else { 1 });
            values.extend(
                weights
                    .skip(column)
                    .step_by(width)
                    .flatten()
                    .map(|&weight| weight.into()),
            );
        }
        let (panel, column) = (self.panel(row / self.width), row % self.width);
        match self.format {
            Format::Bf16 => floats::<bf16>(panel, column, self.width, values),
            Format::F16 => floats::<f16>(panel, column, self.width, values),
            Format::F32 => floats::<f32>(panel, column, self.width, values),
            Format::Quant(quant) => quant.unpack(panel, column, self.width, values),
        }
    }

    pub fn rounding(&self) -> Option<Rounding> {
        match self.format {
            Format::Quant(quant) => Some(Rounding::Bytes { block: quant.block }),
            Format::Bf16 if dispatch!(self.ops, |S| S::DOT) => Some(Rounding::Bf16),
            _ => None,
        }
    }

    /// Activations as [`Self::multiply`] takes them, if that is not as they are.
    pub fn round(&self, x: &[f32]) -> Option<Vec<f32>> {
        let rounding = self.rounding()?;
        let stride = if let Format::Quant(quant) = self.format {
            quant.activation_words(self.inputs)
        } else {
            self.inputs / 2
        };
        let mut words = vec![0.0; x.len() / self.inputs * stride];
        words
            .par_chunks_mut(stride)
            .zip(x.par_chunks(self.inputs))
            .with_min_len(4)
            .for_each(|(words, x)| {
                dispatch!(self.ops, |S| match rounding {
                    Rounding::Bf16 => words
                        .iter_mut()
                        .zip(x.as_chunks().0)
                        .for_each(|(to, &[a, b])| *to = pair(a, b)),
                    Rounding::Bytes { block: 16 } => integer::round_row::<16>(x, words),
                    Rounding::Bytes { .. } => integer::round_row::<32>(x, words),
                });
            });
        Some(words)
    }

    /// Sets `sums`, `(rows, width)`, to the product of the activations with one panel.
    pub fn multiply(&self, activations: &[f32], panel: usize, sums: &mut [f32]) {
        let panel = self.panel(panel);
        match self.format {
            Format::Bf16 => self.multiply_floats::<bf16>(activations, panel, sums),
            Format::F16 => self.multiply_floats::<f16>(activations, panel, sums),
            Format::F32 => self.multiply_floats::<f32>(activations, panel, sums),
            Format::Quant(quant) => {
                sums.fill(0.0);
                // SAFETY: `dispatch` chose `S`.
                dispatch!(self.ops, |S| unsafe {
                    integer::multiply::<S>(quant, activations, panel, sums)
                });
            }
        }
    }

    fn multiply_floats<E: Element>(&self, activations: &[f32], panel: &[u8], sums: &mut [f32]) {
        let Self {
            ops, inputs, width, ..
        } = *self;
        let (panel, rows) = (bytemuck::cast_slice::<u8, E>(panel), sums.len() / width);
        let together = if self.rounding().is_some() { 2 } else { 1 };
        assert_eq!(activations.len(), rows * inputs / together);
        for first in (0..inputs).step_by(DEPTH) {
            let product = Product {
                rows,
                pairs: DEPTH.min(inputs - first) / 2,
                a: activations[first / together..].as_ptr(),
                a_stride: inputs / together,
                b: panel[first * width..].as_ptr(),
                b_stride: width,
                c: sums.as_mut_ptr(),
                c_stride: width,
                accumulate: first > 0,
            };
            // SAFETY: the three slices have these shapes, and `width` is that of `S`.
            dispatch!(ops, |S| unsafe { product.run::<S, true>() });
        }
    }
}

#[inline(always)]
fn to_blocks(dtype: GgmlDType, row: &[u8], blocks: &mut Vec<Block>) {
    blocks.clear();
    if Quant::of(dtype).is_some() {
        return quant::decode(dtype, row, blocks);
    }
    let mut values = [0.0; 32];
    for bytes in row.chunks_exact(32 * dtype.type_size()) {
        match dtype {
            GgmlDType::BF16 => {
                let bits = bytemuck::cast_slice::<u8, u16>(bytes);
                values
                    .iter_mut()
                    .zip(bits)
                    .for_each(|(to, &bits)| *to = f32::from_bits(u32::from(bits) << 16));
            }
            GgmlDType::F16 => {
                bytemuck::cast_slice::<u8, f16>(bytes).convert_to_f32_slice(&mut values)
            }
            _ => values.copy_from_slice(bytemuck::cast_slice(bytes)),
        }
        blocks.push(Block::round(&values));
    }
}

fn transpose<T: bytemuck::Pod>(from: &[u8], from_stride: usize, to: &mut [u8], to_stride: usize) {
    let (from, to) = (
        bytemuck::cast_slice::<u8, T>(from),
        bytemuck::cast_slice_mut::<u8, T>(to),
    );
    // A cache line of each row at a time, so that every line is fetched once.
    for (block, to) in to.chunks_mut(LANES * to_stride).enumerate() {
        for (column, row) in from.chunks_exact(from_stride).enumerate() {
            for (to, &value) in to.chunks_exact_mut(to_stride).zip(&row[block * LANES..]) {
                to[column] = value;
            }
        }
    }
}
