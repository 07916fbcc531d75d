//! The steps between the matrix products, each of which works on one row at a time.

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Tensor};
use rayon::prelude::*;

use super::kernel::dispatch;
use super::math::{exp, reduce};
use super::{Heads, Ops, elements, elements_mut};

/// RMS normalisation.
pub struct Norm {
    pub weights: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    pub fn forward(&self, ops: Ops, x: &Tensor, out: &Tensor) -> Result<()> {
        if ops.is_plain() {
            let weights = Tensor::new(&self.weights[..], x.device())?;
            return out.slice_set(&candle_nn::ops::rms_norm(x, &weights, self.epsilon)?, 0, 0);
        }
        let row = |out: &mut [f32], x: &[f32]| {
            dispatch!(ops, S => {
                out.iter_mut().zip(x).for_each(|(out, x)| *out = x * x);
                let scale = (reduce(out, 0.0, |a, b| a + b) / x.len() as f32 + self.epsilon).sqrt().recip();
                out.iter_mut().zip(x).zip(&self.weights).for_each(|((out, x), weight)| *out = x * scale * weight);
            })
        };
        out.inplace_op2(x, &Rowwise("norm", row))
    }
}

/// `silu(gate) * up`, where each row of `x` holds `gate` and then `up`.
pub fn gate(ops: Ops, x: &Tensor, out: &Tensor) -> Result<()> {
    if ops.is_plain() {
        return out.slice_set(&candle_nn::ops::swiglu(x)?, 0, 0);
    }
    let row = |out: &mut [f32], x: &[f32]| {
        dispatch!(ops, S => {
            let (gate, up) = x.split_at(out.len());
            out.iter_mut().zip(gate).zip(up).for_each(|((out, &gate), up)| *out = gate / (1.0 + exp(-gate)) * up);
        })
    };
    out.inplace_op2(x, &Rowwise("gate", row))
}

/// Rotates the queries and keys in `qkv`. A row of `rotation` holds `dim / 2` cosines and then as many sines.
pub fn rotate(ops: Ops, heads: Heads, rotation: &Tensor, qkv: &Tensor) -> Result<()> {
    let (half, width) = (heads.dim / 2, (heads.query + heads.kv) * heads.dim);
    if ops.is_plain() {
        let [cos, sin] = [0, half].map(|first| rotation.narrow(1, first, half)?.contiguous());
        let vectors = qkv.narrow(1, 0, width)?.reshape((1, qkv.dim(0)?, (), heads.dim))?.contiguous()?;
        return qkv.slice_set(&candle_nn::rotary_emb::rope_thd(&vectors, &cos?, &sin?)?.reshape(((), width))?, 1, 0);
    }
    let row = |qkv: &mut [f32], rotation: &[f32]| {
        dispatch!(ops, S => {
            let (cos, sin) = rotation.split_at(half);
            for vector in qkv[..width].chunks_exact_mut(heads.dim) {
                let (first, second) = vector.split_at_mut(half);
                for ((a, b), (cos, sin)) in first.iter_mut().zip(second).zip(cos.iter().zip(sin)) {
                    (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                }
            }
        })
    };
    qkv.inplace_op2(rotation, &Rowwise("rotate", row))
}

/// Gives a function each row of the output with the same row of the input.
struct Rowwise<F>(&'static str, F);

impl<F: Fn(&mut [f32], &[f32]) + Sync> InplaceOp2 for Rowwise<F> {
    fn name(&self) -> &'static str {
        self.0
    }

    fn cpu_fwd(&self, out: &mut CpuStorage, out_at: &Layout, x: &CpuStorage, x_at: &Layout) -> Result<()> {
        let out = elements_mut(out, out_at)?.par_chunks_mut(out_at.shape().dims2()?.1);
        let x = elements::<f32>(x, x_at)?.par_chunks(x_at.shape().dims2()?.1);
        out.zip(x).with_min_len(4).for_each(|(out, x)| self.1(out, x));
        Ok(())
    }
}
