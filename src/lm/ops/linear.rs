//! Linear layers.

use std::ops::Range;

use anyhow::Result;
use candle_core::quantized::ggml_file;
use candle_core::{CpuStorage, DType, Device, InplaceOp2, Layout, Tensor};
use rayon::prelude::*;

use super::gpu::Weights;
use super::packed::{Format, Matrix, Packed};
use super::quant::{Block, INT8};
use super::{Columns, Ops, elements, elements_mut};

pub enum Linear {
    /// Matrices that take the same input, with their outputs side by side. Their formats may differ.
    Packed(Vec<Packed>),
    /// `(outputs, inputs)` in f32.
    Plain(Tensor),
    Gpu(Weights),
}

#[derive(Clone, Copy)]
enum Output<'a> {
    Set,
    Add,
    Some(&'a [u32]),
}

/// Matrices of one type and width as they are stored, one after the other.
pub(super) fn bytes<M: Matrix>(matrices: &[M]) -> Result<Vec<u8>> {
    const ROWS: usize = 256;
    let mut bytes = vec![
        0;
        matrices
            .iter()
            .map(|matrix| matrix.dims().0 * matrix.row_bytes())
            .sum()
    ];
    matrices.iter().try_fold(&mut bytes[..], |rest, matrix| {
        let (own, rest) = rest.split_at_mut(matrix.dims().0 * matrix.row_bytes());
        let parts = own
            .par_chunks_mut((ROWS * matrix.row_bytes()).max(1))
            .enumerate();
        parts
            .try_for_each(|(part, bytes)| matrix.read(part * ROWS, bytes))
            .map(|()| rest)
    })?;
    Ok(bytes)
}

/// A whole matrix in f32, by candle's own decoding.
pub fn dequantize(matrix: &impl Matrix) -> Result<Tensor> {
    let ((outputs, inputs), bytes) = (matrix.dims(), bytes(std::slice::from_ref(matrix))?);
    Ok(
        ggml_file::qtensor_from_ggml(matrix.dtype(), &bytes, vec![outputs, inputs], &Device::Cpu)?
            .dequantize(&Device::Cpu)?,
    )
}

impl Linear {
    /// With `int8`, weights in floating point are rounded to bytes.
    pub fn new<M: Matrix>(ops: Ops, matrices: &[M], int8: bool) -> Result<Self> {
        let format = |matrix: &M| Format::new(matrix.dtype(), matrix.dims().1, int8);
        if let Some(gpu) = ops.gpu() {
            return Ok(Self::Gpu(Weights::new(gpu, matrices, int8)?));
        }
        if !ops.is_plain() {
            let packed = matrices
                .iter()
                .map(|matrix| Packed::new(ops, matrix, format(matrix)?));
            return Ok(Self::Packed(packed.collect::<Result<_>>()?));
        }
        let plain = |matrix: &M| match format(matrix)? {
            Format::Quant(INT8) if matrix.dtype().block_size() == 1 => {
                let values = dequantize(matrix)?.flatten_all()?.to_vec1()?;
                let blocks = values.as_chunks::<32>().0.iter().map(Block::round);
                let rounded =
                    blocks.flat_map(|block| block.codes.map(|code| block.scale * f32::from(code)));
                Ok(Tensor::from_iter(rounded, &Device::Cpu)?.reshape(matrix.dims())?)
            }
            _ => dequantize(matrix),
        };
        Ok(Self::Plain(
            Tensor::cat(&matrices.iter().map(plain).collect::<Result<Vec<_>>>()?, 0)?
                .to_device(ops.device())?,
        ))
    }

    /// On a GPU, the type of input at which a product can be part of a graph.
    pub fn input(&self) -> Option<DType> {
        if let Self::Gpu(weights) = self {
            weights.input()
        } else {
            None
        }
    }

    /// Sets `out`, `(rows, outputs)`, to the product with `x`, `(rows, inputs)`.
    pub fn forward(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.apply(x, out, Output::Set)
    }

    /// Adds the product to `out`.
    pub fn add(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.apply(x, out, Output::Add)
    }

    /// As [`Self::forward`], with a column for each of the first matrix's `outputs`, which are in ascending order.
    pub fn forward_some(&self, x: &Tensor, outputs: &[u32], out: &Tensor) -> Result<()> {
        self.apply(x, out, Output::Some(outputs))
    }

    fn apply(&self, x: &Tensor, out: &Tensor, output: Output) -> Result<()> {
        let y = match self {
            Self::Packed(matrices) => {
                return Ok(out.inplace_op2(x, &Multiply { matrices, output })?);
            }
            Self::Gpu(weights) => match output {
                Output::Set if weights.multiply_into(x, out, false)? => return Ok(()),
                Output::Add if weights.multiply_into(x, out, true)? => return Ok(()),
                _ => weights.product(x)?,
            },
            Self::Plain(weights) => x.matmul(&weights.t()?)?,
        };
        let y = match output {
            Output::Set => y,
            Output::Add => (out + y)?,
            Output::Some(outputs) => y.index_select(&Tensor::new(outputs, x.device())?, 1)?,
        };
        Ok(out.slice_set(&y, 0, 0)?)
    }

    /// Rows of the first matrix in f32: an embedding that shares its memory with a tied output layer.
    pub fn rows(&self, rows: &[u32]) -> Result<Tensor> {
        Ok(match self {
            Self::Gpu(weights) => weights.rows(rows)?,
            Self::Plain(weights) => {
                weights.index_select(&Tensor::new(rows, weights.device())?, 0)?
            }
            Self::Packed(matrices) => {
                let mut values = Vec::new();
                rows.iter()
                    .for_each(|&row| matrices[0].row(row as usize, &mut values));
                Tensor::from_vec(values, (rows.len(), matrices[0].inputs), &Device::Cpu)?
            }
        })
    }
}

struct Multiply<'a> {
    matrices: &'a [Packed],
    output: Output<'a>,
}

/// One panel, and the columns of the output that it fills.
struct Task {
    matrix: usize,
    panel: usize,
    columns: Range<usize>,
}

impl Multiply<'_> {
    fn tasks(&self) -> Vec<Task> {
        let (width, mut tasks) = (self.matrices[0].width, Vec::<Task>::new());
        let mut push = |matrix, panel, columns: usize| {
            let first = tasks.last().map_or(0, |task| task.columns.end);
            tasks.push(Task {
                matrix,
                panel,
                columns: first..first + columns,
            });
        };
        if let Output::Some(outputs) = self.output {
            let panel = |output: &u32| *output as usize / width;
            outputs
                .chunk_by(|a, b| panel(a) == panel(b))
                .for_each(|some| push(0, panel(&some[0]), some.len()));
        } else {
            for (matrix, Packed { outputs, .. }) in self.matrices.iter().enumerate() {
                (0..*outputs)
                    .step_by(width)
                    .for_each(|first| push(matrix, first / width, width.min(outputs - first)));
            }
        }
        tasks
    }
}

impl InplaceOp2 for Multiply<'_> {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn cpu_fwd(
        &self,
        out: &mut CpuStorage,
        out_at: &Layout,
        x: &CpuStorage,
        x_at: &Layout,
    ) -> candle_core::Result<()> {
        let (Packed { inputs, width, .. }, tasks) = (&self.matrices[0], self.tasks());
        let (rows, outputs) = (
            x_at.shape().dims2()?.0,
            tasks.last().map_or(0, |task| task.columns.end),
        );
        if x_at.dims() != [rows, *inputs] || out_at.dims() != [rows, outputs] {
            candle_core::bail!(
                "a layer of {inputs} x {outputs} cannot take {:?} to {:?}",
                x_at.shape(),
                out_at.shape()
            );
        }
        let (x, out) = (elements(x, x_at)?, Columns::new(elements_mut(out, out_at)?));
        // Matrices that round alike share the rounded activations of the first of them.
        let owner = |matrix: &Packed| {
            self.matrices
                .iter()
                .take_while(|other| other.rounding() != matrix.rounding())
                .count()
        };
        let owners: Vec<_> = self.matrices.iter().map(owner).collect();
        let round = |(index, matrix): (usize, &Packed)| {
            if owners[index] == index {
                matrix.round(x)
            } else {
                None
            }
        };
        let rounded: Vec<_> = self.matrices.iter().enumerate().map(round).collect();

        let buffer = || vec![0.0; rows * width];
        tasks.into_par_iter().for_each_init(
            buffer,
            |sums,
             Task {
                 matrix,
                 panel,
                 columns,
             }| {
                self.matrices[matrix].multiply(
                    rounded[owners[matrix]].as_deref().unwrap_or(x),
                    panel,
                    sums,
                );
                for (row, sums) in sums.chunks_exact(*width).enumerate() {
                    // SAFETY: no other task has these columns.
                    let out = unsafe { out.part(row * outputs + columns.start, columns.len()) }
                        .iter_mut();
                    match self.output {
                        Output::Set => out.zip(sums).for_each(|(out, sum)| *out = *sum),
                        Output::Add => out.zip(sums).for_each(|(out, sum)| *out += sum),
                        Output::Some(some) => out
                            .zip(&some[columns.clone()])
                            .for_each(|(out, &i)| *out = sums[i as usize % width]),
                    }
                }
            },
        );
        Ok(())
    }
}
