//! A decoder's shape, from `config.json`. What the decoder cannot compute is refused here.

use std::f32::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::lm::ops::Heads;

#[derive(Clone, Debug)]
pub struct Config {
    /// For each layer, how many tokens attention reaches back, if not all.
    pub windows: Vec<Option<usize>>,
    /// For each layer, whether it rotates queries and keys by their position.
    pub rotates: Vec<bool>,
    pub hidden: usize,
    pub intermediate: usize,
    pub heads: Heads,
    pub vocabulary: usize,
    pub context: usize,
    pub norm_epsilon: f32,
    pub tied: bool,
    pub qkv_bias: bool,
    pub qk_norm: bool,
    /// The rotary angle that each pair of a head's elements gains with a position.
    pub frequencies: Vec<f32>,
}

#[derive(Deserialize)]
struct File {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    hidden_act: Option<String>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    tie_word_embeddings: bool,
    quantization_config: Option<serde_json::Value>,
    sliding_window: Option<usize>,
    #[serde(default)]
    use_sliding_window: bool,
    max_window_layers: Option<usize>,
    layer_types: Option<Vec<String>>,
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
}

#[derive(Default, Deserialize)]
struct Rope {
    rope_theta: Option<f32>,
    rope_type: Option<String>,
    r#type: Option<String>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl Config {
    pub(super) fn new(json: serde_json::Value) -> Result<Self> {
        const FAMILIES: [&str; 5] = ["llama", "mistral", "qwen2", "qwen3", "smollm3"];
        let family = json["model_type"].as_str().unwrap_or_default().to_owned();
        ensure!(
            FAMILIES.contains(&&*family),
            "the model type \"{family}\" is not supported; choose one of {}",
            FAMILIES.join(", ")
        );
        let file: File = serde_json::from_value(json)?;
        ensure!(
            file.hidden_act.as_ref().is_none_or(|name| name == "silu"),
            "only the silu activation is supported"
        );
        ensure!(
            !file.attention_bias && !file.mlp_bias,
            "layers with biases are not supported"
        );
        ensure!(
            file.quantization_config.is_none(),
            "quantized weights are not supported; use the original checkpoint"
        );
        let query = file.num_attention_heads;
        let dim = file.head_dim.unwrap_or(file.hidden_size / query.max(1));
        let heads = Heads {
            query,
            kv: file.num_key_value_heads.unwrap_or(query),
            dim,
        };
        let sizes = [
            file.num_hidden_layers,
            file.hidden_size,
            file.intermediate_size,
            file.vocab_size,
            query,
            heads.kv,
            dim,
        ];
        ensure!(
            sizes.iter().all(|size| (1..1 << 20).contains(size)),
            "every size must be from 1 to about a million"
        );
        ensure!(
            query.is_multiple_of(heads.kv),
            "{query} attention heads cannot share {} KV heads",
            heads.kv
        );
        ensure!(dim.is_multiple_of(2), "the head size, {dim}, must be even");
        let windows = (0..file.num_hidden_layers)
            .map(|layer| file.window(&family, layer))
            .collect();
        let rotates = (0..file.num_hidden_layers)
            .map(|layer| file.rotates(&family, layer))
            .collect::<Result<_>>()?;
        let rope = file
            .rope_parameters
            .or(file.rope_scaling)
            .unwrap_or_default();
        Ok(Self {
            windows,
            rotates,
            qkv_bias: family == "qwen2",
            qk_norm: family == "qwen3",
            hidden: file.hidden_size,
            intermediate: file.intermediate_size,
            heads,
            vocabulary: file.vocab_size,
            context: file.max_position_embeddings,
            norm_epsilon: file.rms_norm_eps,
            tied: file.tie_word_embeddings,
            frequencies: rope
                .frequencies(rope.rope_theta.or(file.rope_theta).unwrap_or(10_000.0), dim)?,
        })
    }

    /// What one cached token takes.
    pub fn kv_bytes(&self) -> usize {
        self.windows.len() * self.heads.slot_bytes()
    }
}

impl File {
    fn window(&self, family: &str, layer: usize) -> Option<usize> {
        let listed = self
            .layer_types
            .as_ref()
            .and_then(|types| types.get(layer))
            .map(|kind| kind == "sliding_attention");
        let slides = match family {
            "mistral" => true,
            "llama" => false,
            "smollm3" => listed.unwrap_or(
                self.use_sliding_window
                    && self.rotates(family, layer).is_ok_and(|rotates| !rotates),
            ),
            _ => {
                self.use_sliding_window
                    && listed.unwrap_or(layer >= self.max_window_layers.unwrap_or(28))
            }
        };
        self.sliding_window.filter(|_| slides)
    }

    fn rotates(&self, family: &str, layer: usize) -> Result<bool> {
        if family != "smollm3" {
            return Ok(true);
        }
        let Some(marks) = &self.no_rope_layers else {
            return Ok(!(layer + 1).is_multiple_of(self.no_rope_layer_interval.unwrap_or(4)));
        };
        // Despite the name, 1 marks a layer that does rotate.
        let mark = marks
            .get(layer)
            .context("no_rope_layers must list every layer")?;
        Ok(*mark != 0)
    }
}

impl Rope {
    fn frequencies(&self, theta: f32, dim: usize) -> Result<Vec<f32>> {
        let plain = (0..dim)
            .step_by(2)
            .map(|i| theta.powf(i as f32 / dim as f32).recip());
        match self
            .rope_type
            .as_ref()
            .or(self.r#type.as_ref())
            .map(String::as_str)
        {
            None | Some("default") => Ok(plain.collect()),
            Some("linear") => {
                let factor = self.factor.context("linear rope scaling needs a factor")?;
                Ok(plain.map(|frequency| frequency / factor).collect())
            }
            Some("llama3") => {
                let settings = [
                    self.factor,
                    self.low_freq_factor,
                    self.high_freq_factor,
                    self.original_max_position_embeddings,
                ];
                let [Some(factor), Some(low), Some(high), Some(original)] = settings else {
                    bail!(
                        "llama3 rope scaling needs factor, low_freq_factor, high_freq_factor and the original length"
                    );
                };
                // Waves that are long against the original context are slowed down, short ones are kept.
                let kept = |frequency: f32| {
                    ((original * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0)
                };
                Ok(plain
                    .map(|frequency| {
                        frequency * (kept(frequency) + (1.0 - kept(frequency)) / factor)
                    })
                    .collect())
            }
            Some(other) => bail!("rope scaling of type \"{other}\" is not supported"),
        }
    }
}
