//! Compares the fast kernels with their plain forms on random input.

use anyhow::{Context, Result};
use candle_core::quantized::GgmlDType::{self, *};
use candle_core::quantized::QTensor;
use candle_core::{DType, Device, Shape, Tensor};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::readout::{self, Draw, Readout};
use super::{
    Batch, Heads, Kernel, LayerCache, Linear, Matrix, Norm, Ops, Qkv, Slot, Tree, Vector, attend,
    gate,
};

/// One operation's largest difference from its plain form, as a share of the largest result.
#[derive(Debug, serde::Serialize)]
pub struct Check {
    pub operation: String,
    pub error: f32,
    pub ok: bool,
}

/// Takes a moment. Sizes are odd on purpose, so that every kind of remainder occurs. The plain forms run on the CPU.
pub fn check(ops: Ops, seed: u64) -> Result<Vec<Check>> {
    check_for(ops, seed, true)
}

/// As [`check`], but without the quantized products if no model needs them.
pub fn check_for(ops: Ops, seed: u64, quantized: bool) -> Result<Vec<Check>> {
    let (plain, mut checks) = (Ops::new(Some(Kernel::Plain))?, Vec::new());
    let mut compare =
        |operation: String, tolerance: f32, run: &dyn Fn(&mut Random) -> Result<Tensor>| {
            let [fast, plain] = [ops, plain].map(|ops| {
                let result = run(&mut Random {
                    ops,
                    numbers: ChaCha8Rng::seed_from_u64(seed),
                });
                let values = result.and_then(|result| {
                    Ok(result
                        .to_dtype(DType::F32)?
                        .flatten_all()?
                        .to_vec1::<f32>()?)
                });
                values.with_context(|| format!("cannot check {operation}; {}", ops.advice()))
            });
            let (fast, plain) = (fast?, plain?);
            // The total order puts NaN on top, where `f32::max` would drop it.
            let difference = fast
                .iter()
                .zip(&plain)
                .map(|(a, b)| (a - b).abs())
                .max_by(f32::total_cmp)
                .unwrap_or(0.0);
            let error = difference / plain.iter().fold(0.0, |peak, x| x.abs().max(peak));
            checks.push(Check {
                operation,
                error,
                ok: error < tolerance && fast.len() == plain.len(),
            });
            anyhow::Ok(())
        };
    // Where a kernel may round the activations, it gets the room that this takes. A GPU rounds them to f16.
    let (is_gpu, exact) = (ops.gpu().is_some(), |tolerance| {
        if ops.gpu().is_some() { 4e-3 } else { tolerance }
    });
    let floats = [(BF16, 2100, 1e-2), (F16, 74, exact(1e-5)), (F32, 74, 1e-5)];
    let rounded = [Q8_0, Q6K, Q5K, Q5_1, Q5_0, Q4K, Q4_1, Q4_0].map(|dtype| (dtype, 256, 2e-2));
    for (dtype, inputs, tolerance) in floats
        .into_iter()
        .chain(rounded.into_iter().filter(|_| quantized))
    {
        compare(format!("linear, {dtype:?}"), tolerance, &|random| {
            random.linear(dtype, inputs, false)
        })?;
        if is_gpu {
            compare(
                format!("linear, {dtype:?}, aligned"),
                tolerance,
                &|random| random.aligned_linear(dtype),
            )?;
        }
    }
    if quantized {
        compare("linear, BF16 as int8".into(), 2e-2, &|random| {
            random.linear(BF16, 96, true)
        })?;
    }
    let odd = Heads {
        query: 2,
        kv: 2,
        dim: if is_gpu { 128 } else { 24 },
    };
    let grouped = Heads {
        query: 3,
        kv: 1,
        dim: 64,
    };
    let mut cases = vec![
        (grouped, None, 1, DType::F32),
        (odd, Some(40), 2, DType::F32),
    ];
    if is_gpu {
        cases.extend([(odd, None, 1, DType::BF16), (odd, None, 8, DType::F16)]);
    }
    for (heads, window, splits, dtype) in cases {
        let Heads { query, kv, dim } = heads;
        let name = format!("attention, {query} heads on {kv} of size {dim}, {dtype:?}");
        let tolerance = if dtype == DType::BF16 {
            1e-2
        } else {
            exact(1e-4)
        };
        compare(name, tolerance, &|random| {
            random.attention(heads, window, splits, dtype)
        })?;
    }
    compare("norm, gate and product".into(), 1e-5, &|random| {
        random.rowwise(DType::F32)
    })?;
    for (dtype, tolerance) in [(DType::F16, 2e-3), (DType::BF16, 1e-2)]
        .into_iter()
        .filter(|_| is_gpu)
    {
        compare(
            format!("norm, gate and product as a graph, {dtype:?}"),
            tolerance,
            &|random| random.rowwise(dtype),
        )?;
    }
    compare("rotation and cache".into(), 1e-3, &Random::rotation)?;
    compare("log-probabilities and draws".into(), 1e-3, &Random::readout)?;
    Ok(checks)
}

struct Random {
    ops: Ops,
    numbers: ChaCha8Rng,
}

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.numbers.next_u32() as usize % bound
    }

    fn on_host(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        let values = (0..shape.elem_count())
            .map(|_| self.numbers.next_u32() as i32 as f32 / i32::MAX as f32)
            .collect();
        Ok(Tensor::from_vec::<_, f32>(values, shape, &Device::Cpu)?)
    }

    fn tensor(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        Ok(self.on_host(shape)?.to_device(self.ops.device())?)
    }

    /// Only a GPU writes results in other types than f32.
    fn written(&self, dtype: DType) -> DType {
        self.ops.gpu().map_or(DType::F32, |_| dtype)
    }

    fn vector(&mut self, length: usize) -> Result<Vector> {
        Vector::new(self.ops, (self.on_host(length)? * 2.0)?.to_vec1()?)
    }

    fn norm(&mut self, width: usize) -> Result<Norm> {
        Ok(Norm {
            weights: self.vector(width)?,
            epsilon: 0.01,
        })
    }

    /// With matrices of one type and of two, and with few rows and many, as each may take another path.
    fn linear(&mut self, dtype: GgmlDType, inputs: usize, int8: bool) -> Result<Tensor> {
        // Sizes that change along a row give each block a scale of its own.
        let sizes = Tensor::from_iter(
            (0..inputs).map(|i| 1.0 / (1 + i / 16 % 5) as f32),
            &Device::Cpu,
        )?;
        let mut results = Vec::new();
        for (second, rows) in [(dtype, 1 + self.below(7)), (F32, 9 + self.below(13))] {
            let first =
                QTensor::quantize(&self.on_host((66, inputs))?.broadcast_mul(&sizes)?, dtype)?;
            let layer = Linear::new(
                self.ops,
                &[
                    first,
                    QTensor::quantize(&self.on_host((4, inputs))?, second)?,
                ],
                int8,
            )?;
            let x = self
                .tensor((rows, inputs))?
                .broadcast_add(&(layer.rows(&[65])? * 0.1)?)?;
            let (set, added, some) = (
                self.tensor((rows, 70))?,
                self.tensor((rows, 70))?,
                self.tensor((rows, 3))?,
            );
            layer.forward(&x, &set)?;
            layer.add(&x, &added)?;
            layer.forward_some(&x, &[3, 64, 65], &some)?;
            results.push(Tensor::cat(&[set, added, some], 1)?);
        }
        Ok(Tensor::cat(&results, 0)?)
    }

    /// With sizes like those of real weights, for which a GPU's libraries have other kernels.
    fn aligned_linear(&mut self, dtype: GgmlDType) -> Result<Tensor> {
        let weights = QTensor::quantize(&self.on_host((256, 1024))?, dtype)?;
        let layer = Linear::new(self.ops, &[weights], false)?;
        let out = self.tensor((50, 256))?;
        layer.add(&self.tensor((50, 1024))?, &out)?;
        Ok(out)
    }

    /// On a GPU the results are written in `dtype`, by a graph that was recorded before its input was there.
    fn rowwise(&mut self, dtype: DType) -> Result<Tensor> {
        let (ops, norm, x) = (self.ops, self.norm(1110)?, self.tensor((3, 1110))?);
        let stored = [(DType::F16, F16), (DType::BF16, BF16)]
            .into_iter()
            .find(|(own, _)| *own == dtype)
            .map_or(F32, |pair| pair.1);
        let layer = Linear::new(
            ops,
            &[QTensor::quantize(
                &(self.on_host((40, 1110))? * 0.02)?,
                stored,
            )?],
            false,
        )?;
        let product = self.tensor((3, 40))?;
        let normed = self.tensor((3, 1110))?.to_dtype(self.written(dtype))?;
        let gated = self.tensor((3, 555))?.to_dtype(self.written(dtype))?;
        let mut work = || {
            norm.forward(ops, &x, &normed)
                .and(gate(ops, &x, &gated))
                .and(layer.add(&normed, &product))
        };
        work()?;
        let graph = ops.gpu().map(|gpu| gpu.record(&mut work)).transpose()?;
        x.slice_set(&self.tensor((3, 1110))?, 0, 0)?;
        graph.map_or_else(work, |graph| graph())?;
        Ok(Tensor::cat(
            &[
                normed.to_dtype(DType::F32)?,
                gated.to_dtype(DType::F32)?,
                product,
            ],
            1,
        )?)
    }

    /// Returns the rows of the batch's tensors, which on a GPU have some padding.
    fn stage(
        &self,
        batch: &mut Batch,
        heads: Heads,
        padding: usize,
        splits: usize,
    ) -> Result<usize> {
        let Some(gpu) = self.ops.gpu() else {
            return Ok(batch.len());
        };
        let rows = batch.len() + padding;
        Tree::new(gpu, heads, rows, splits)?
            .stage(batch, rows)
            .map(|_| rows)
    }

    fn rotation(&mut self) -> Result<Tensor> {
        let (heads, mut batch) = (
            Heads {
                query: 3,
                kv: 2,
                dim: 70,
            },
            Batch::default(),
        );
        [&[40][..], &[40, 3], &[9]]
            .into_iter()
            .for_each(|path| batch.push(path));
        self.stage(&mut batch, heads, 0, 1)?;
        let norms = Some([self.norm(heads.dim)?, self.norm(heads.dim)?]);
        let mut results = Vec::new();
        for steps in [
            Qkv {
                heads,
                rotates: true,
                norms,
                bias: Some(self.vector(heads.qkv())?),
            },
            Qkv {
                heads,
                rotates: true,
                norms: None,
                bias: None,
            },
            Qkv {
                heads,
                rotates: false,
                norms: None,
                bias: None,
            },
        ] {
            let (qkv, cache) = (
                self.tensor((3, heads.qkv()))?,
                LayerCache::new(self.ops, heads, None, 41)?,
            );
            steps.finish(
                self.ops,
                &batch,
                &self.tensor((3, heads.dim))?,
                &qkv,
                &cache,
            )?;
            results.push(qkv.narrow(1, 0, heads.query * heads.dim)?.flatten_all()?);
            results.push(cache.vectors.to_dtype(DType::F32)?.flatten_all()?);
        }
        Ok(Tensor::cat(&results, 0)?)
    }

    /// Attention over a ragged tree: each branch leaves the one before at a random depth.
    /// A GPU deals the keys out among `splits`, and writes the result in `dtype`.
    fn attention(
        &mut self,
        heads: Heads,
        window: Option<usize>,
        splits: usize,
        dtype: DType,
    ) -> Result<Tensor> {
        let (mut batch, mut path, mut used) = (Batch::default(), Vec::from_iter(0..100), 100);
        for _ in 0..5 {
            path.truncate(path.len() - self.below(path.len().min(30)));
            for _ in 0..=self.below(30) {
                path.push(used);
                used += 1;
                batch.push(&path);
            }
        }
        let rows = self.stage(&mut batch, heads, 5, splits)?;
        let slots = Vec::<Slot>::from_iter(0..used);
        let cache = LayerCache::new(self.ops, heads, window, slots.len())?;
        cache.store(self.ops, &slots, &self.tensor((slots.len(), heads.qkv()))?)?;
        let qkv = (self.tensor((batch.len(), heads.qkv()))? * 8.0)?.pad_with_zeros(
            0,
            0,
            rows - batch.len(),
        )?;
        let out = self
            .tensor((rows, heads.query * heads.dim))?
            .to_dtype(self.written(dtype))?;
        attend(self.ops, &batch, &qkv, &cache, &out)?;
        Ok(out.narrow(0, 0, batch.len())?)
    }

    /// For each read: how often each token came up, and its log-probability if the read named it.
    fn readout(&mut self) -> Result<Tensor> {
        const TOKENS: usize = 1100;
        let draw = |temperature, top_p, count: u32, allowed| {
            let uniforms = (0..count)
                .map(|index| (f64::from(index) + 0.5) / f64::from(count))
                .collect();
            Readout::Draw(Draw {
                uniforms,
                temperature,
                top_p,
                allowed,
            })
        };
        let some = || Some((0..12).map(|index| index * 90).collect());
        let readouts = [
            Readout::Logprobs(vec![0, 7, 1099]),
            draw(0.0, 1.0, 2, None),
            draw(0.2, 1.0, 900, None),
            draw(4.0, 0.7, 900, some()),
        ];
        let reads: Vec<_> = [0, 1, 1, 0].into_iter().zip(&readouts).collect();
        let readings = readout::read(
            self.ops,
            &(self.tensor((2, TOKENS))? * 5.0)?,
            None,
            &reads,
            1050,
        )?;
        let mut results = vec![0.0; reads.len() * TOKENS];
        for (results, readings) in results.chunks_mut(TOKENS).zip(readings) {
            // A count may be off by one, as devices take the tokens in different orders.
            let worth = |logprob: f64| {
                if readings.len() < 10 {
                    logprob as f32
                } else {
                    3.0 / readings.len() as f32
                }
            };
            readings.iter().for_each(|reading| {
                results[reading.token as usize % TOKENS] += worth(reading.logprob)
            });
        }
        Ok(Tensor::new(results, &Device::Cpu)?)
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

    #[test]
    fn the_cuda_kernels_agree_with_the_plain_forms_under_emulation() {
        for seed in 0..3 {
            let wrong: Vec<_> = check(Ops::emulated_gpu(), seed)
                .unwrap()
                .into_iter()
                .filter(|check| !check.ok)
                .collect();
            assert!(wrong.is_empty(), "seed {seed}: {wrong:?}");
        }
    }
}
