//! Compares the fast kernels with their plain forms on random input.

use anyhow::Result;
use candle_core::quantized::GgmlDType::{self, *};
use candle_core::quantized::QTensor;
use candle_core::{Device, Shape, Tensor};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::{Batch, Heads, Kernel, LayerCache, Linear, Matrix, Norm, Ops, Qkv, Slot, attend, gate};

/// One operation's largest difference from its plain form, as a share of the largest result.
#[derive(Debug, serde::Serialize)]
pub struct Check {
    pub operation: String,
    pub error: f32,
    pub ok: bool,
}

/// Takes a few milliseconds. Sizes are odd on purpose, so that every kind of remainder occurs.
pub fn check(ops: Ops, seed: u64) -> Result<Vec<Check>> {
    let plain = Ops::new(Some(Kernel::Plain))?;
    let compare = |operation: String, tolerance: f32, run: &dyn Fn(Ops, &mut Random) -> Result<Tensor>| {
        let [fast, plain] = [ops, plain].map(|ops| run(ops, &mut Random(ChaCha8Rng::seed_from_u64(seed))));
        let (fast, plain) = (fast?.flatten_all()?.to_vec1::<f32>()?, plain?.flatten_all()?.to_vec1::<f32>()?);
        // The total order puts NaN on top, where `f32::max` would drop it.
        let difference = fast.iter().zip(&plain).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(0.0);
        let error = difference / plain.iter().fold(0.0, |peak, x| x.abs().max(peak));
        Ok(Check { operation, error, ok: error < tolerance })
    };
    // Where a kernel may round the activations, it gets the room that this takes.
    let exact = [(F16, 74), (F32, 74)].map(|(dtype, inputs)| (dtype, inputs, 1e-5));
    let rounded = [Q8_0, Q6K, Q5K, Q5_1, Q5_0, Q4K, Q4_1, Q4_0].map(|dtype| (dtype, 256, 2e-2));
    let linear = [(BF16, 2100, 1e-2)].into_iter().chain(exact).chain(rounded).map(|(dtype, inputs, tolerance)| {
        compare(format!("linear, {dtype:?}"), tolerance, &|ops, random| random.linear(ops, dtype, inputs, false))
    });
    let int8 = compare("linear, BF16 as int8".into(), 2e-2, &|ops, random| random.linear(ops, BF16, 96, true));
    let shapes = [(Heads { query: 3, kv: 1, dim: 64 }, None), (Heads { query: 2, kv: 2, dim: 24 }, Some(40))];
    let attention = shapes.map(|(heads, window)| {
        let name = format!("attention, {} heads on {} of size {}", heads.query, heads.kv, heads.dim);
        compare(name, 1e-4, &|ops, random| random.attention(ops, heads, window))
    });
    let rowwise = compare("norm, rotation and gate".into(), 1e-5, &|ops, random| random.rowwise(ops));
    linear.chain([int8]).chain(attention).chain([rowwise]).collect()
}

struct Random(ChaCha8Rng);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn tensor(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        let values = (0..shape.elem_count()).map(|_| self.0.next_u32() as i32 as f32 / i32::MAX as f32).collect();
        Ok(Tensor::from_vec::<_, f32>(values, shape, &Device::Cpu)?)
    }

    fn linear(&mut self, ops: Ops, dtype: GgmlDType, inputs: usize, int8: bool) -> Result<Tensor> {
        // Sizes that change along a row give each block a scale of its own.
        let sizes = Tensor::from_iter((0..inputs).map(|i| 1.0 / (1 + i / 16 % 5) as f32), &Device::Cpu)?;
        let first = QTensor::quantize(&self.tensor((66, inputs))?.broadcast_mul(&sizes)?, dtype)?;
        let layer = Linear::new(ops, &[first, QTensor::quantize(&self.tensor((4, inputs))?, F32)?], int8)?;
        let rows = 2 + self.below(20);
        let x = Tensor::cat(&[self.tensor((rows - 1, inputs))?, (layer.rows(&[65])? * 0.1)?], 0)?;
        let (set, added, some) = (self.tensor((rows, 70))?, self.tensor((rows, 70))?, self.tensor((rows, 3))?);
        layer.forward(&x, &set)?;
        layer.add(&x, &added)?;
        layer.forward_some(&x, &[3, 64, 65], &some)?;
        Ok(Tensor::cat(&[set, added, some], 1)?)
    }

    fn rowwise(&mut self, ops: Ops) -> Result<Tensor> {
        let heads = Heads { query: 3, kv: 1, dim: 22 };
        let mut norm =
            |width: usize| anyhow::Ok(Norm { weights: (self.tensor(width)? * 2.0)?.to_vec1()?, epsilon: 0.01 });
        let (whole, norms) = (norm(heads.qkv())?, Some([norm(heads.dim)?, norm(heads.dim)?]));
        let qkv = Qkv { heads, norms, bias: Some(self.tensor(heads.qkv())?.to_vec1()?) };
        let (normed, gated) = (self.tensor((3, heads.qkv()))?, self.tensor((3, heads.qkv() / 2))?);
        whole.forward(ops, &self.tensor((3, heads.qkv()))?, &normed)?;
        qkv.finish(ops, &self.tensor((3, heads.dim))?, &normed)?;
        gate(ops, &normed, &gated)?;
        Ok(gated)
    }

    /// Attention over a ragged tree: each branch leaves the one before at a random depth.
    fn attention(&mut self, ops: Ops, heads: Heads, window: Option<usize>) -> Result<Tensor> {
        let (mut batch, mut path, mut used) = (Batch::default(), Vec::from_iter(0..100), 100);
        for _ in 0..5 {
            path.truncate(path.len() - self.below(path.len().min(30)));
            for _ in 0..=self.below(30) {
                path.push(used);
                used += 1;
                batch.push(&path);
            }
        }
        let slots: Vec<Slot> = (0..used).collect();
        let cache = LayerCache::new(heads, window, slots.len())?;
        cache.store(ops, &slots, &self.tensor((slots.len(), heads.qkv()))?)?;
        let out = self.tensor((batch.len(), heads.query * heads.dim))?;
        attend(ops, &batch, &(self.tensor((batch.len(), heads.qkv()))? * 8.0)?, &cache, &out)?;
        Ok(out)
    }
}

impl Matrix for QTensor {
    fn dims(&self) -> (usize, usize) {
        (self.shape().dims()[0], self.shape().dims()[1])
    }

    fn dtype(&self) -> GgmlDType {
        self.dtype()
    }

    fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.data()?[first * self.row_bytes()..][..bytes.len()]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_agrees_with_the_plain_forms() {
        for kernel in Kernel::available() {
            for seed in 0..12 {
                for check in check(Ops::new(Some(kernel)).unwrap(), seed).unwrap() {
                    assert!(check.ok, "{kernel}, seed {seed}: {check:?}");
                }
            }
        }
    }
}
