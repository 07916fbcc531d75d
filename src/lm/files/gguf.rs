//! GGUF files, whose settings, weights and tokenizer are translated to those of a model folder.

use std::io::{BufReader, Seek};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};
use serde_json::json;

use super::checkpoint::{AGAIN, Checkpoint, Place, Stored, open_weights};
use super::pieces::{self, Piece};
use super::{Config, Vocabulary};
use crate::lm::ops::Matrix;

/// Llama 3's rope scaling, as a divisor for each frequency.
const ROPE_FACTORS: &str = "rope_freqs.weight";

/// Control tokens that end a turn or a text. A file names only one or two of those that its model uses.
const ENDS: [&str; 5] = [
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|endoftext|>",
];

pub struct Gguf {
    path: Arc<Path>,
    size: u64,
    content: Content,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let (mut file, size, start) = open_weights(path)?;
            ensure!(
                start.starts_with(b"GGUF"),
                "it is not a GGUF file; for safetensors, give the model's folder"
            );
            file.rewind()?;
            // Without its backtrace, which candle adds to the message.
            let content = Content::read(&mut BufReader::new(file)).map_err(|error| {
                let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
                anyhow::anyhow!(
                    "its header is cut off or names an unsupported type ({cause}); fetch it again, in Q4_K_M or Q8_0"
                )
            })?;
            Ok(Self {
                path: path.into(),
                size,
                content,
            })
        };
        open().with_context(|| format!("cannot load {}", path.display()))
    }

    /// Names the file in any error.
    pub fn explained<T>(&self, read: fn(&Self) -> Result<T>) -> Result<T> {
        read(self).with_context(|| format!("cannot load {}", self.path.display()))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.content.metadata.get(key)
    }

    fn text(&self, key: &str) -> Option<&str> {
        Some(self.get(key)?.to_string().ok()?)
    }

    fn list(&self, key: &str) -> &[Value] {
        self.get(key)
            .and_then(|value| value.to_vec().ok())
            .map_or(&[], Vec::as_slice)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.to_bool().ok()
    }

    fn family(&self) -> &str {
        self.text("general.architecture").unwrap_or_default()
    }

    fn stored(&self, info: &TensorInfo) -> Stored {
        let (offset, shape) = (
            self.content.tensor_data_offset.saturating_add(info.offset),
            info.shape.dims().into(),
        );
        Stored {
            place: Place::File(self.path.clone(), offset),
            dtype: info.ggml_dtype,
            shape,
            interleaved: None,
        }
    }

    pub fn config(&self) -> Result<Config> {
        let family = self.family();
        ensure!(
            self.get("split.count")
                .is_none_or(|count| count.to_u64().is_ok_and(|count| count < 2)),
            "it is one part of several; join them with llama-gguf-split --merge"
        );
        let setting = |key: &str| match self.get(&format!("{family}.{key}"))? {
            Value::F32(number) => Some(json!(number)),
            Value::String(text) => Some(json!(text)),
            other => other.to_u64().ok().map(|number| json!(number)),
        };
        let embedding = self
            .content
            .tensor_infos
            .get("token_embd.weight")
            .context("it holds no weights")?;
        let factor = setting("rope.scaling.factor")
            .or_else(|| setting("rope.scale_linear"))
            .filter(|factor| factor != 0.0);
        let scaling = setting("rope.scaling.type")
            .or_else(|| factor.is_some().then(|| json!("linear")))
            .filter(|kind| kind != "none");
        let mut config = Config::new(json!({
            "model_type": family,
            "num_hidden_layers": setting("block_count"),
            "hidden_size": setting("embedding_length"),
            "intermediate_size": setting("feed_forward_length"),
            "num_attention_heads": setting("attention.head_count"),
            "num_key_value_heads": setting("attention.head_count_kv"),
            "head_dim": setting("attention.key_length").or_else(|| setting("rope.dimension_count")),
            "vocab_size": embedding.shape.dims().first(),
            "max_position_embeddings": setting("context_length"),
            "rms_norm_eps": setting("attention.layer_norm_rms_epsilon"),
            "tie_word_embeddings": true,
            "rope_parameters": { "rope_theta": setting("rope.freq_base"), "rope_type": scaling, "factor": factor },
        }))?;
        if let Some(factors) = self.content.tensor_infos.get(ROPE_FACTORS) {
            ensure!(
                factors.shape.dims() == [config.frequencies.len()],
                "{ROPE_FACTORS} has the wrong size"
            );
            let factors = self.stored(factors).tensor()?.to_vec1::<f32>()?;
            config
                .frequencies
                .iter_mut()
                .zip(factors)
                .for_each(|(frequency, factor)| *frequency /= factor);
        }
        Ok(config)
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let dim = self.config()?.heads.dim;
        let tensors = self
            .content
            .tensor_infos
            .iter()
            .filter(|(name, _)| *name != ROPE_FACTORS)
            .map(|(name, info)| {
                let mut stored = self.stored(info);
                let bytes = stored
                    .shape
                    .iter()
                    .fold(1.0, |count, &size| count * size as f64)
                    / stored.dims().1 as f64
                    * stored.row_bytes() as f64;
                let start = self.content.tensor_data_offset.saturating_add(info.offset);
                ensure!(
                    start as f64 + bytes <= self.size as f64,
                    "it is cut off at {} bytes; {AGAIN}",
                    self.size
                );
                if matches!(self.family(), "llama" | "smollm3")
                    && (name.contains(".attn_q.") || name.contains(".attn_k."))
                {
                    ensure!(
                        name.ends_with("weight"),
                        "{name} is not supported in a Llama model"
                    );
                    stored.interleaved = Some(dim);
                }
                let renamed = rename(name).with_context(|| {
                    format!("its tensor {name} is not part of a supported model")
                })?;
                Ok((renamed, stored))
            });
        Ok(Checkpoint {
            place: self.path.to_path_buf(),
            tensors: tensors.collect::<Result<_>>()?,
        })
    }

    pub fn vocabulary(&self) -> Result<Vocabulary> {
        let [texts, scores, kinds, merges] = ["tokens", "scores", "token_type", "merges"]
            .map(|key| self.list(&format!("tokenizer.ggml.{key}")));
        let piece = |(index, text): (usize, &Value)| {
            let (score, kind) = (
                scores.get(index).map_or(Ok(0.0), Value::to_f32)?,
                kinds.get(index).map_or(Ok(1), Value::to_i32)?,
            );
            Ok(Piece {
                text: text.to_string()?.clone(),
                score,
                kind,
            })
        };
        let mut pieces = texts
            .iter()
            .enumerate()
            .map(piece)
            .collect::<Result<Vec<_>>>()?;
        // Spare logits are listed as unused tokens.
        while pieces
            .pop_if(|piece| piece.kind == pieces::UNUSED)
            .is_some()
        {}

        let splitter = self.text("tokenizer.ggml.pre").unwrap_or_default();
        let (tokenizer, adds_bos) = match self.text("tokenizer.ggml.model").unwrap_or_default() {
            "llama" => (
                pieces::sentencepiece(
                    &pieces,
                    self.flag("tokenizer.ggml.add_space_prefix").unwrap_or(true),
                )?,
                true,
            ),
            "gpt2" => {
                let pair = |merge: &Value| {
                    merge
                        .to_string()
                        .ok()?
                        .split_once(' ')
                        .map(|(left, right)| (left.into(), right.into()))
                };
                let merges = merges
                    .iter()
                    .map(pair)
                    .collect::<Option<_>>()
                    .context("its merges are damaged")?;
                (
                    pieces::byte_level(&pieces, merges, splitter)?,
                    splitter == "llama-bpe",
                )
            }
            other => bail!(
                "its tokenizer \"{other}\" is not supported; use the model's safetensors folder"
            ),
        };
        let id = |name: &str| {
            self.get(&format!("tokenizer.ggml.{name}_token_id"))?
                .to_u32()
                .ok()
        };
        let text = |name: &str| {
            id(name)
                .and_then(|id| tokenizer.id_to_token(id))
                .unwrap_or_default()
        };
        let is_end =
            |piece: &Piece| piece.kind == pieces::CONTROL && ENDS.contains(&piece.text.as_str());
        let known_ends = (0..)
            .zip(&pieces)
            .filter(|(_, piece)| is_end(piece))
            .map(|(id, _)| id);
        Ok(Vocabulary {
            start: Vec::from_iter(id("bos").filter(|_| {
                self.flag("tokenizer.ggml.add_bos_token")
                    .unwrap_or(adds_bos)
            })),
            ends: ["eos", "eot", "eom"]
                .into_iter()
                .filter_map(id)
                .chain(known_ends)
                .collect(),
            chat_template: self.text("tokenizer.chat_template").map(String::from),
            bos_text: text("bos"),
            eos_text: text("eos"),
            tokenizer,
        })
    }
}

/// A tensor's name in transformers.
fn rename(name: &str) -> Option<String> {
    Some(match name.split('.').collect::<Vec<_>>()[..] {
        ["token_embd", "weight"] => "model.embed_tokens.weight".into(),
        ["output_norm", "weight"] => "model.norm.weight".into(),
        ["output", "weight"] => "lm_head.weight".into(),
        ["blk", layer, part, kind] => {
            let part = match (part, kind) {
                ("attn_q", _) => "self_attn.q_proj",
                ("attn_k", _) => "self_attn.k_proj",
                ("attn_v", _) => "self_attn.v_proj",
                (_, "bias") => return None,
                ("attn_output", _) => "self_attn.o_proj",
                ("attn_q_norm", _) => "self_attn.q_norm",
                ("attn_k_norm", _) => "self_attn.k_norm",
                ("attn_norm", _) => "input_layernorm",
                ("ffn_norm", _) => "post_attention_layernorm",
                ("ffn_gate", _) => "mlp.gate_proj",
                ("ffn_up", _) => "mlp.up_proj",
                ("ffn_down", _) => "mlp.down_proj",
                _ => return None,
            };
            format!("model.layers.{layer}.{part}.{kind}")
        }
        _ => return None,
    })
}
