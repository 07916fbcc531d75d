//! The steps between the matrix products, each of which works on one row at a time.

use anyhow::Result;
use candle_core::{CpuStorage, InplaceOp2, Layout, Tensor};
use rayon::prelude::*;

use super::kernel::dispatch;
use super::math::{exp, reduce};
use super::{Batch, Heads, LayerCache, Ops, elements, elements_mut};

/// A short list of weights, on the host and on the device.
pub struct Vector {
    values: Vec<f32>,
    pub(super) tensor: Tensor,
}

impl Vector {
    pub fn new(ops: Ops, values: Vec<f32>) -> Result<Self> {
        Ok(Self {
            tensor: Tensor::new(&values[..], ops.device())?,
            values,
        })
    }
}

/// RMS normalisation.
pub struct Norm {
    pub weights: Vector,
    pub epsilon: f32,
}

impl Norm {
    pub fn forward(&self, ops: Ops, x: &Tensor, out: &Tensor) -> Result<()> {
        if let Some(gpu) = ops.gpu() {
            return gpu.norm(self, x, out);
        }
        if ops.is_plain() {
            return Ok(out.slice_set(&self.plain(x)?, 0, 0)?);
        }
        let row = |out: &mut [f32], x: &[f32]| {
            out.copy_from_slice(x);
            dispatch!(ops, |S| self.apply(out));
        };
        Ok(out.inplace_op2(x, &Rowwise("norm", row))?)
    }

    fn plain(&self, x: &Tensor) -> Result<Tensor> {
        Ok(candle_nn::ops::rms_norm(
            &x.contiguous()?,
            &self.weights.tensor,
            self.epsilon,
        )?)
    }

    #[inline(always)]
    fn apply(&self, x: &mut [f32]) {
        let scale = (reduce(x, 0.0, |x| x * x, |a, b| a + b) / x.len() as f32 + self.epsilon)
            .sqrt()
            .recip();
        x.iter_mut()
            .zip(&self.weights.values)
            .for_each(|(x, weight)| *x = *x * scale * weight);
    }
}

/// `silu(gate) * up`, where each row of `x` holds `gate` and then `up`.
pub fn gate(ops: Ops, x: &Tensor, out: &Tensor) -> Result<()> {
    if let Some(gpu) = ops.gpu() {
        return gpu.gate(x, out);
    }
    if ops.is_plain() {
        return Ok(out.slice_set(&candle_nn::ops::swiglu(x)?.contiguous()?, 0, 0)?);
    }
    let row = |out: &mut [f32], x: &[f32]| {
        dispatch!(ops, |S| {
            let (gate, up) = x.split_at(out.len());
            out.iter_mut()
                .zip(gate)
                .zip(up)
                .for_each(|((out, &gate), up)| *out = gate / (1.0 + exp(-gate)) * up);
        })
    };
    Ok(out.inplace_op2(x, &Rowwise("gate", row))?)
}

/// What happens to queries, keys and values between their projection and attention.
pub struct Qkv {
    pub heads: Heads,
    /// False in some layers of SmolLM3.
    pub rotates: bool,
    /// For all three, as in Qwen2.
    pub bias: Option<Vector>,
    /// For each head's query and key, as in Qwen3.
    pub norms: Option<[Norm; 2]>,
}

impl Qkv {
    /// Adds the bias, normalises and rotates; the queries stay in `qkv`, and the keys and values go to the cache.
    /// A row of `rotation` holds `dim / 2` cosines and then as many sines.
    pub fn finish(
        &self,
        ops: Ops,
        batch: &Batch,
        rotation: &Tensor,
        qkv: &Tensor,
        cache: &LayerCache,
    ) -> Result<()> {
        if let Some(gpu) = ops.gpu() {
            return gpu.rotate(self, batch, rotation, qkv, cache);
        }
        if ops.is_plain() {
            self.plain(rotation, qkv)
        } else {
            self.rotate(ops, rotation, qkv)
        }?;
        cache.store(ops, batch.slots(), qkv)
    }

    fn rotate(&self, ops: Ops, rotation: &Tensor, qkv: &Tensor) -> Result<()> {
        let Heads { query, kv, dim } = self.heads;
        let row = |qkv: &mut [f32], rotation: &[f32]| {
            dispatch!(ops, |S| {
                if let Some(bias) = &self.bias {
                    qkv.iter_mut()
                        .zip(&bias.values)
                        .for_each(|(x, bias)| *x += bias);
                }
                let (cos, sin) = rotation.split_at(dim / 2);
                for (head, vector) in qkv.chunks_exact_mut(dim).take(query + kv).enumerate() {
                    if let Some(norms) = &self.norms {
                        norms[usize::from(head >= query)].apply(vector);
                    }
                    if !self.rotates {
                        continue;
                    }
                    let (first, second) = vector.split_at_mut(dim / 2);
                    for ((a, b), (cos, sin)) in
                        first.iter_mut().zip(second).zip(cos.iter().zip(sin))
                    {
                        (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                    }
                }
            })
        };
        Ok(qkv.inplace_op2(rotation, &Rowwise("qkv", row))?)
    }

    fn plain(&self, rotation: &Tensor, qkv: &Tensor) -> Result<()> {
        let (Heads { query, kv, dim }, rows) = (self.heads, qkv.dim(0)?);
        if let Some(bias) = &self.bias {
            qkv.slice_set(&qkv.broadcast_add(&bias.tensor)?, 0, 0)?;
        }
        let (cos, sin) = (
            rotation.narrow(1, 0, dim / 2)?.contiguous()?,
            rotation.narrow(1, dim / 2, dim / 2)?.contiguous()?,
        );
        for (index, (first, heads)) in [(0, query), (query, kv)].into_iter().enumerate() {
            let mut vectors = qkv
                .narrow(1, first * dim, heads * dim)?
                .reshape((1, rows, heads, dim))?
                .contiguous()?;
            if let Some(norms) = &self.norms {
                vectors = norms[index].plain(&vectors)?;
            }
            if self.rotates {
                vectors = candle_nn::rotary_emb::rope_thd(&vectors, &cos, &sin)?;
            }
            qkv.slice_set(&vectors.reshape((rows, ()))?, 1, first * dim)?;
        }
        Ok(())
    }
}

/// Gives a function each row of the output with the same row of the input.
struct Rowwise<F>(&'static str, F);

impl<F: Fn(&mut [f32], &[f32]) + Sync> InplaceOp2 for Rowwise<F> {
    fn name(&self) -> &'static str {
        self.0
    }

    fn cpu_fwd(
        &self,
        out: &mut CpuStorage,
        out_at: &Layout,
        x: &CpuStorage,
        x_at: &Layout,
    ) -> candle_core::Result<()> {
        let out = elements_mut(out, out_at)?.par_chunks_mut(out_at.shape().dims2()?.1);
        let x = elements::<f32>(x, x_at)?.par_chunks(x_at.shape().dims2()?.1);
        out.zip(x)
            .with_min_len(4)
            .for_each(|(out, x)| self.1(out, x));
        Ok(())
    }
}
