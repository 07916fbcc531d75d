//! Linear layers: cuBLAS for floats, and candle's kernels for quantized weights.

use anyhow::{Result, bail};
use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::{DType, Device, Tensor};
use itertools::Itertools;
use rayon::prelude::*;

use super::Gpu;
use crate::lm::ops::linear::bytes;
use crate::lm::ops::{Format, Matrix};

/// Matrices that take the same input, with their outputs side by side.
pub struct Weights {
    gpu: &'static Gpu,
    parts: Vec<Part>,
}

enum Part {
    Dense(Tensor),
    Quantized(Box<QTensor>),
}

impl Weights {
    /// Floats of one type become one matrix. With `int8` they are rounded to Q8_0.
    pub fn new<M: Matrix>(gpu: &'static Gpu, matrices: &[M], int8: bool) -> Result<Self> {
        let part = |matrices: &[M]| {
            let (first, device) = (&matrices[0], &gpu.device);
            let shape = [
                matrices.iter().map(|matrix| matrix.dims().0).sum(),
                first.dims().1,
            ];
            let dense = |dtype| {
                anyhow::Ok(Part::Dense(Tensor::from_raw_buffer(
                    &bytes(matrices)?,
                    dtype,
                    &shape,
                    device,
                )?))
            };
            // candle loads with its padding zeroed, which its kernels read. It does not quantize so.
            let quantized = |dtype, bytes: &[u8]| {
                anyhow::Ok(Part::Quantized(
                    ggml_file::qtensor_from_ggml(dtype, bytes, shape.into(), device)?.into(),
                ))
            };
            match Format::new(first.dtype(), shape[1], int8)? {
                Format::Bf16 => dense(DType::BF16),
                Format::F16 => dense(DType::F16),
                Format::F32 => dense(DType::F32),
                Format::Quant(_) if first.dtype().block_size() == 1 => {
                    quantized(GgmlDType::Q8_0, &rounded(first.dtype(), &bytes(matrices)?)?)
                }
                Format::Quant(_) => quantized(first.dtype(), &bytes(matrices)?),
            }
        };
        Ok(Self {
            gpu,
            parts: matrices
                .chunk_by(|a, b| a.dtype() == b.dtype())
                .map(part)
                .collect::<Result<_>>()?,
        })
    }

    /// The type of input at which a product is one call that allocates nothing, and so can be part of a graph.
    pub fn input(&self) -> Option<DType> {
        if let [Part::Dense(weights)] = &self.parts[..] {
            Some(weights.dtype())
        } else {
            None
        }
    }

    /// Sets `out` to the product, or adds it. False if that takes more than one call; see [`Self::product`].
    pub fn multiply_into(&self, x: &Tensor, out: &Tensor, add: bool) -> Result<bool> {
        let [Part::Dense(weights)] = &self.parts[..] else {
            return Ok(false);
        };
        self.gpu
            .driver
            .multiply(&x.to_dtype(weights.dtype())?, weights, out, add)
            .map(|()| true)
    }

    pub fn product(&self, x: &Tensor) -> Result<Tensor> {
        let product = |part: &Part| match part {
            Part::Dense(weights) => {
                let out = Tensor::zeros((x.dim(0)?, weights.dim(0)?), DType::F32, x.device())?;
                self.gpu
                    .driver
                    .multiply(&x.to_dtype(weights.dtype())?, weights, &out, false)
                    .map(|()| out)
            }
            Part::Quantized(weights) => Ok(x.to_dtype(DType::F32)?.apply_op1_no_bwd(&**weights)?),
        };
        Ok(Tensor::cat(
            &self
                .parts
                .iter()
                .map(product)
                .try_collect::<_, Vec<_>, _>()?,
            1,
        )?
        .contiguous()?)
    }

    /// Rows of the first matrix in f32.
    pub fn rows(&self, rows: &[u32]) -> Result<Tensor> {
        let rows = Tensor::new(rows, &self.gpu.device)?;
        let rows = match self.parts.first() {
            Some(Part::Dense(weights)) => weights.index_select(&rows, 0)?,
            Some(Part::Quantized(weights)) => weights.embedding(&rows)?,
            None => bail!("a layer needs a matrix"),
        };
        Ok(rows.to_dtype(DType::F32)?)
    }
}

/// Floats as blocks of Q8_0. In pieces, as candle rounds on one thread.
fn rounded(dtype: GgmlDType, floats: &[u8]) -> Result<Vec<u8>> {
    const PIECE: usize = 1 << 16;
    let round = |piece: &[u8]| {
        let shape = vec![piece.len() / dtype.type_size()];
        let stored = ggml_file::qtensor_from_ggml(dtype, piece, shape, &Device::Cpu)?;
        let blocks = QTensor::quantize(&stored.dequantize(&Device::Cpu)?, GgmlDType::Q8_0)?;
        Ok(blocks.data()?.into_owned())
    };
    let pieces: Result<Vec<_>> = floats.par_chunks(PIECE).map(round).collect();
    Ok(pieces?.concat())
}
