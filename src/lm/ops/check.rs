//! Compares the fast kernels with their plain forms on random input.

use anyhow::Result;
use candle_core::{DType, Device, Shape, Tensor};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use safetensors::View;

use super::{Batch, Heads, Kernel, LayerCache, Linear, Matrix, Norm, Ops, Slot, attend, gate, rotate};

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
    let linear =
        [(DType::BF16, 2100, 1e-2), (DType::F16, 74, 1e-5), (DType::F32, 74, 1e-5)].map(|(dtype, inputs, limit)| {
            compare(format!("linear, {}", dtype.as_str()), limit, &|ops, random| {
                let layer = Linear::new(ops, &random.tensor((70, inputs))?.to_dtype(dtype)?)?;
                let rows = 1 + random.below(20);
                let x = Tensor::cat(&[random.tensor((rows, inputs))?, layer.rows(&[69])?.affine(0.01, 0.0)?], 0)?;
                let (set, added, some) =
                    (random.tensor((rows + 1, 70))?, random.tensor((rows + 1, 70))?, random.tensor((rows + 1, 3))?);
                layer.forward(&x, &set)?;
                layer.add(&x, &added)?;
                layer.forward_some(&x, &[3, 65, 69], &some)?;
                Ok(Tensor::cat(&[set, added, some], 1)?)
            })
        });
    let attention = [Heads { query: 3, kv: 1, dim: 64 }, Heads { query: 2, kv: 2, dim: 24 }].map(|heads| {
        let name = format!("attention, {} heads on {} of size {}", heads.query, heads.kv, heads.dim);
        compare(name, 1e-4, &|ops, random| random.attention(ops, heads))
    });
    let rowwise = compare("norm, rotation and gate".into(), 1e-5, &|ops, random| {
        let (heads, normed, gated) =
            (Heads { query: 3, kv: 1, dim: 22 }, random.tensor((3, 110))?, random.tensor((3, 55))?);
        let norm = Norm { weights: (random.tensor(110)? * 4.0)?.to_vec1()?, epsilon: 0.01 };
        norm.forward(ops, &random.tensor((3, 110))?, &normed)?;
        rotate(ops, heads, &random.tensor((3, heads.dim))?, &normed)?;
        gate(ops, &normed, &gated)?;
        Ok(gated)
    });
    linear.into_iter().chain(attention).chain([rowwise]).collect()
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

    /// Attention over a ragged tree: each branch leaves the one before at a random depth.
    fn attention(&mut self, ops: Ops, heads: Heads) -> Result<Tensor> {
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
        let cache = LayerCache::new(heads, slots.len())?;
        cache.store(ops, &slots, &self.tensor((slots.len(), heads.qkv()))?)?;
        let out = self.tensor((batch.len(), heads.query * heads.dim))?;
        attend(ops, &batch, &(self.tensor((batch.len(), heads.qkv()))? * 8.0)?, &cache, &out)?;
        Ok(out)
    }
}

impl Matrix for Tensor {
    fn dims(&self) -> (usize, usize) {
        (self.shape().dims()[0], self.shape().dims()[1])
    }

    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()> {
        let rows = bytes.len() / (self.dim(1)? * self.dtype().size_in_bytes());
        bytes.copy_from_slice(&self.narrow(0, first, rows)?.data());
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
