//! The Llama decoder (<https://arxiv.org/abs/2302.13971>), over a tree of tokens instead of a sequence.
//! Mistral adds a sliding window, Qwen2 biases, and Qwen3 a norm for queries and keys.

use anyhow::Result;
use candle_core::{DType, Device, Tensor};

use super::Token;
use super::files::{Checkpoint, Config};
use super::ops::{Batch, LayerCache, Linear, Norm, Ops, Qkv, attend, gate};

pub struct Decoder {
    ops: Ops,
    config: Config,
    embedding: Linear,
    layers: Vec<Layer>,
    norm: Norm,
    /// `None` where the embedding serves.
    head: Option<Linear>,
}

struct Layer {
    attention_norm: Norm,
    qkv_projection: Linear,
    qkv: Qkv,
    cache: LayerCache,
    output: Linear,
    mlp_norm: Norm,
    gate_up: Linear,
    down: Linear,
}

impl Decoder {
    /// `slots` is the number of tokens that the KV cache holds.
    pub fn load(ops: Ops, config: Config, checkpoint: &Checkpoint, int8: bool, slots: usize) -> Result<Self> {
        let Config { hidden, intermediate, heads, vocabulary, .. } = config;
        let (query, kv) = (heads.query * heads.dim, heads.kv * heads.dim);
        let norm = |prefix: &str, name: &str, width: usize| {
            let weights = checkpoint.vector(&format!("{prefix}{name}.weight"), width)?;
            anyhow::Ok(Norm { weights, epsilon: config.norm_epsilon })
        };
        let linear = |prefix: &str, parts: &[(&str, usize)], inputs: usize| {
            let matrix = |&(name, outputs): &(&str, usize)| {
                checkpoint.get(&format!("{prefix}{name}.weight"), &[outputs, inputs])
            };
            Linear::new(ops, &parts.iter().map(matrix).collect::<Result<Vec<_>>>()?, int8)
        };
        let layer = |(index, &window): (usize, &Option<usize>)| {
            let [layer, attention, mlp] = ["", "self_attn.", "mlp."].map(|part| format!("model.layers.{index}.{part}"));
            let projections = [("q_proj", query), ("k_proj", kv), ("v_proj", kv)];
            let bias =
                |&(name, outputs): &(&str, usize)| checkpoint.vector(&format!("{attention}{name}.bias"), outputs);
            let bias = || anyhow::Ok(projections.iter().map(bias).collect::<Result<Vec<_>>>()?.concat());
            let norms = || anyhow::Ok([norm(&attention, "q_norm", heads.dim)?, norm(&attention, "k_norm", heads.dim)?]);
            Ok(Layer {
                attention_norm: norm(&layer, "input_layernorm", hidden)?,
                qkv_projection: linear(&attention, &projections, hidden)?,
                qkv: Qkv {
                    heads,
                    bias: config.qkv_bias.then(bias).transpose()?,
                    norms: config.qk_norm.then(norms).transpose()?,
                },
                cache: LayerCache::new(heads, window, slots)?,
                output: linear(&attention, &[("o_proj", hidden)], query)?,
                mlp_norm: norm(&layer, "post_attention_layernorm", hidden)?,
                gate_up: linear(&mlp, &[("gate_proj", intermediate), ("up_proj", intermediate)], hidden)?,
                down: linear(&mlp, &[("down_proj", hidden)], intermediate)?,
            })
        };
        // Some fine-tunes have a head of their own although their config says tied.
        let has_head = !config.tied || checkpoint.has("lm_head.weight");
        Ok(Self {
            ops,
            embedding: linear("model.", &[("embed_tokens", vocabulary)], hidden)?,
            layers: config.windows.iter().enumerate().map(layer).collect::<Result<_>>()?,
            norm: norm("model.", "norm", hidden)?,
            head: has_head.then(|| linear("", &[("lm_head", vocabulary)], hidden)).transpose()?,
            config,
        })
    }

    /// Caches the keys and values of every row, and returns the last hidden state of the `wanted` rows, if any.
    pub fn forward(&self, batch: &Batch, tokens: &[Token], wanted: &[u32]) -> Result<Option<Tensor>> {
        let Self { ops, config: Config { hidden, intermediate, heads, .. }, .. } = *self;
        let rotation = self.rotation(batch.positions())?;
        let mut x = self.embedding.rows(tokens)?;
        let widths = [hidden, heads.qkv(), heads.query * heads.dim, 2 * intermediate, intermediate];
        let [normed, qkv, attended, gate_up, gated] = widths.map(|width| blank(batch.len(), width));
        let (mut normed, qkv, mut attended, mut gate_up, mut gated) = (normed?, qkv?, attended?, gate_up?, gated?);
        for (index, layer) in self.layers.iter().enumerate() {
            layer.attention_norm.forward(ops, &x, &normed)?;
            layer.qkv_projection.forward(&normed, &qkv)?;
            layer.qkv.finish(ops, &rotation, &qkv)?;
            layer.cache.store(ops, batch.slots(), &qkv)?;

            // Past the last keys and values, only rows whose logits are wanted matter.
            let last = index + 1 == self.layers.len();
            if last && wanted.is_empty() {
                return Ok(None);
            }
            attend(ops, batch, &qkv, &layer.cache, &attended)?;
            if last && wanted.len() < batch.len() {
                let wanted = Tensor::new(wanted, x.device())?;
                for rows in [&mut x, &mut attended, &mut normed, &mut gate_up, &mut gated] {
                    *rows = rows.index_select(&wanted, 0)?;
                }
            }
            layer.output.add(&attended, &x)?;

            layer.mlp_norm.forward(ops, &x, &normed)?;
            layer.gate_up.forward(&normed, &gate_up)?;
            gate(ops, &gate_up, &gated)?;
            layer.down.add(&gated, &x)?;
        }
        self.norm.forward(ops, &x, &normed)?;
        Ok(Some(normed))
    }

    /// `(rows, vocabulary)`, or a column for each token of `only`, which is in ascending order.
    pub fn logits(&self, hidden: &Tensor, only: Option<&[Token]>) -> Result<Tensor> {
        let head = self.head.as_ref().unwrap_or(&self.embedding);
        let logits = blank(hidden.dim(0)?, only.map_or(self.config.vocabulary, <[Token]>::len))?;
        only.map_or_else(|| head.forward(hidden, &logits), |tokens| head.forward_some(hidden, tokens, &logits))?;
        Ok(logits)
    }

    /// For each position, the cosines and then the sines. In f32, as half precision cannot count positions.
    fn rotation(&self, positions: &[usize]) -> Result<Tensor> {
        let angles = |position: usize| self.config.frequencies.iter().map(move |frequency| position as f32 * frequency);
        let rows =
            positions.iter().flat_map(|&position| angles(position).map(f32::cos).chain(angles(position).map(f32::sin)));
        Ok(Tensor::from_iter(rows, &Device::Cpu)?.reshape((positions.len(), ()))?)
    }
}

fn blank(rows: usize, width: usize) -> Result<Tensor> {
    Ok(Tensor::zeros((rows, width), DType::F32, &Device::Cpu)?)
}
