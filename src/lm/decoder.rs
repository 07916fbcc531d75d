//! The Llama decoder (<https://arxiv.org/abs/2302.13971>), over a tree of tokens instead of a sequence.
//! Mistral adds a sliding window, Qwen2 biases and Qwen3 a norm for queries and keys. SmolLM3 leaves the
//! rotation out of some layers.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use candle_core::{DType, Tensor};
use itertools::Itertools;

use super::Token;
use super::files::{Checkpoint, Config};
use super::ops::{Batch, LayerCache, Linear, Norm, Ops, Qkv, Vector, attend, gate};
use super::workspace::{Buffers, Workspace};

pub struct Decoder {
    ops: Ops,
    config: Config,
    embedding: Linear,
    layers: Vec<Layer>,
    norm: Norm,
    /// `None` where the embedding serves.
    head: Option<Linear>,
    /// `(1, dim / 2)`.
    frequencies: Tensor,
    /// On a GPU.
    workspace: Option<Mutex<Workspace>>,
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
    pub fn load(
        ops: Ops,
        config: Config,
        checkpoint: &Checkpoint,
        int8: bool,
        slots: usize,
    ) -> Result<Self> {
        let Config {
            hidden,
            intermediate,
            heads,
            vocabulary,
            ..
        } = config;
        let (query, kv) = (heads.query * heads.dim, heads.kv * heads.dim);
        let norm = |prefix: &str, name: &str, width: usize| {
            let weights = checkpoint.vector(&format!("{prefix}{name}.weight"), width)?;
            anyhow::Ok(Norm {
                weights: Vector::new(ops, weights)?,
                epsilon: config.norm_epsilon,
            })
        };
        let linear = |prefix: &str, parts: &[(&str, usize)], inputs: usize| {
            let matrix = |&(name, outputs): &(&str, usize)| {
                checkpoint.get(&format!("{prefix}{name}.weight"), &[outputs, inputs])
            };
            Linear::new(
                ops,
                &parts.iter().map(matrix).collect::<Result<Vec<_>>>()?,
                int8,
            )
        };
        let layer = |(index, &window): (usize, &Option<usize>)| {
            let [layer, attention, mlp] =
                ["", "self_attn.", "mlp."].map(|part| format!("model.layers.{index}.{part}"));
            let projections = [("q_proj", query), ("k_proj", kv), ("v_proj", kv)];
            let bias = |&(name, outputs): &(&str, usize)| {
                checkpoint.vector(&format!("{attention}{name}.bias"), outputs)
            };
            let bias = || {
                Vector::new(
                    ops,
                    projections
                        .iter()
                        .map(bias)
                        .collect::<Result<Vec<_>>>()?
                        .concat(),
                )
            };
            let norms = || {
                anyhow::Ok([
                    norm(&attention, "q_norm", heads.dim)?,
                    norm(&attention, "k_norm", heads.dim)?,
                ])
            };
            anyhow::Ok(Layer {
                attention_norm: norm(&layer, "input_layernorm", hidden)?,
                qkv_projection: linear(&attention, &projections, hidden)?,
                qkv: Qkv {
                    heads,
                    rotates: config.rotates[index],
                    bias: config.qkv_bias.then(bias).transpose()?,
                    norms: config.qk_norm.then(norms).transpose()?,
                },
                cache: LayerCache::new(ops, heads, window, slots)?,
                output: linear(&attention, &[("o_proj", hidden)], query)?,
                mlp_norm: norm(&layer, "post_attention_layernorm", hidden)?,
                gate_up: linear(
                    &mlp,
                    &[("gate_proj", intermediate), ("up_proj", intermediate)],
                    hidden,
                )?,
                down: linear(&mlp, &[("down_proj", hidden)], intermediate)?,
            })
        };
        // Some fine-tunes have a head of their own although their config says tied.
        let has_head = !config.tied || checkpoint.has("lm_head.weight");
        let layers: Vec<Layer> = config.windows.iter().enumerate().map(layer).try_collect()?;
        let linears = layers.iter().flat_map(|layer| {
            [
                &layer.qkv_projection,
                &layer.output,
                &layer.gate_up,
                &layer.down,
            ]
        });
        let input = linears.map(Linear::input).all_equal_value().ok().flatten();
        Ok(Self {
            ops,
            frequencies: Tensor::new(&config.frequencies[..], ops.device())?.unsqueeze(0)?,
            workspace: ops
                .gpu()
                .map(|gpu| Workspace::new(ops, gpu, &config, input).map(Mutex::new))
                .transpose()?,
            embedding: linear("model.", &[("embed_tokens", vocabulary)], hidden)?,
            layers,
            norm: norm("model.", "norm", hidden)?,
            head: has_head
                .then(|| linear("", &[("lm_head", vocabulary)], hidden))
                .transpose()?,
            config,
        })
    }

    /// Caches the keys and values of every row, and returns the last hidden state of the `wanted` rows, if any.
    pub fn forward(
        &self,
        batch: &mut Batch,
        tokens: &[Token],
        wanted: &[u32],
    ) -> Result<Option<Tensor>> {
        let (x, rotation) = (
            self.embedding.rows(tokens)?,
            self.rotation(batch.positions())?,
        );
        let x = match &self.workspace {
            None => self.layers(
                batch,
                Buffers::new(x, rotation, &self.config, DType::F32)?,
                Some(wanted),
            )?,
            Some(workspace) => {
                let mut workspace = workspace.lock().unwrap_or_else(PoisonError::into_inner);
                let x = workspace.run(batch, [x, rotation], |batch, buffers| {
                    self.layers(batch, buffers, None)
                })?;
                if wanted.is_empty() {
                    x
                } else {
                    x.index_select(&Tensor::new(wanted, x.device())?, 0)?
                }
            }
        };
        if wanted.is_empty() {
            return Ok(None);
        }
        let normed = x.zeros_like()?;
        self.norm.forward(self.ops, &x, &normed)?;
        Ok(Some(normed))
    }

    /// Returns `x`: all its rows, or only those that are `wanted` if there are any.
    fn layers(&self, batch: &Batch, mut rows: Buffers, wanted: Option<&[u32]>) -> Result<Tensor> {
        let ops = self.ops;
        for (index, layer) in self.layers.iter().enumerate() {
            layer.attention_norm.forward(ops, &rows.x, &rows.normed)?;
            layer.qkv_projection.forward(&rows.normed, &rows.qkv)?;
            layer
                .qkv
                .finish(ops, batch, &rows.rotation, &rows.qkv, &layer.cache)?;

            // Past the last keys and values, only rows whose logits are wanted matter.
            let wanted = wanted
                .filter(|wanted| index + 1 == self.layers.len() && wanted.len() < batch.len());
            if wanted.is_some_and(<[u32]>::is_empty) {
                break;
            }
            attend(ops, batch, &rows.qkv, &layer.cache, &rows.attended)?;
            if let Some(wanted) = wanted {
                let wanted = Tensor::new(wanted, ops.device())?;
                rows = rows.map(|buffer| buffer.index_select(&wanted, 0))?;
            }
            layer.output.add(&rows.attended, &rows.x)?;

            layer.mlp_norm.forward(ops, &rows.x, &rows.normed)?;
            layer.gate_up.forward(&rows.normed, &rows.gate_up)?;
            gate(ops, &rows.gate_up, &rows.gated)?;
            layer.down.add(&rows.gated, &rows.x)?;
        }
        Ok(rows.x)
    }

    /// `(rows, vocabulary)`, or a column for each token of `only`, which is in ascending order.
    pub fn logits(&self, hidden: &Tensor, only: Option<&[Token]>) -> Result<Tensor> {
        let (head, width) = (
            self.head.as_ref().unwrap_or(&self.embedding),
            only.map_or(self.config.vocabulary, <[Token]>::len),
        );
        let logits = Tensor::zeros((hidden.dim(0)?, width), DType::F32, hidden.device())?;
        only.map_or_else(
            || head.forward(hidden, &logits),
            |tokens| head.forward_some(hidden, tokens, &logits),
        )?;
        Ok(logits)
    }

    /// For each position, the cosines and then the sines. In f32, as half precision cannot count positions.
    fn rotation(&self, positions: &[usize]) -> Result<Tensor> {
        let positions = Tensor::from_iter(
            positions.iter().map(|&position| position as f32),
            self.ops.device(),
        )?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&self.frequencies)?;
        Ok(Tensor::cat(&[angles.cos()?, angles.sin()?], 1)?.contiguous()?)
    }
}
