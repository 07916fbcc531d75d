//! A model folder's weights as a GGUF file, as llama.cpp's converter writes it.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use tree_planner::text::read_json;

const NAMES: [(&str, &str); 15] = [
    ("model.layers", "blk"),
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.", "attn_"),
    ("mlp.", "ffn_"),
    ("q_proj", "q"),
    ("k_proj", "k"),
    ("v_proj", "v"),
    ("gate_proj", "gate"),
    ("up_proj", "up"),
    ("down_proj", "down"),
];

/// `metadata` has the tokenizer's keys, and `extra` further tensors.
pub fn convert(
    folder: &Path,
    dtype: GgmlDType,
    mut metadata: HashMap<String, Value>,
    extra: &[(&str, Tensor)],
) -> PathBuf {
    let config: serde_json::Value = read_json(&folder.join("config.json")).unwrap();
    let (family, size) = (config["model_type"].as_str().unwrap(), |key: &str| {
        config[key].as_u64().map(|size| size as usize)
    });
    let dim = size("head_dim")
        .unwrap_or(size("hidden_size").unwrap() / size("num_attention_heads").unwrap());
    let theta = config["rope_parameters"]["rope_theta"]
        .as_f64()
        .or(config["rope_theta"].as_f64())
        .unwrap();
    let sizes = [
        ("block_count", "num_hidden_layers"),
        ("embedding_length", "hidden_size"),
        ("feed_forward_length", "intermediate_size"),
        ("attention.head_count", "num_attention_heads"),
        ("attention.head_count_kv", "num_key_value_heads"),
        ("context_length", "max_position_embeddings"),
    ];
    let settings = sizes
        .map(|(key, name)| (key, Value::U32(size(name).unwrap() as u32)))
        .into_iter()
        .chain([
            ("attention.key_length", Value::U32(dim as u32)),
            (
                "attention.layer_norm_rms_epsilon",
                Value::F32(config["rms_norm_eps"].as_f64().unwrap() as f32),
            ),
            ("rope.freq_base", Value::F32(theta as f32)),
        ]);
    metadata.extend(settings.map(|(key, value)| (format!("{family}.{key}"), value)));
    metadata.insert("general.architecture".into(), Value::String(family.into()));

    let weights =
        candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu).unwrap();
    let tensor = |(name, tensor): (String, Tensor)| {
        let name = NAMES
            .iter()
            .fold(name, |name, (from, to)| name.replace(from, to));
        let mut tensor = tensor.to_dtype(DType::F32)?;
        if matches!(family, "llama" | "smollm3")
            && (name.contains("attn_q") || name.contains("attn_k"))
        {
            tensor = tensor
                .reshape(((), 2, dim / 2, tensor.dim(1)?))?
                .transpose(1, 2)?
                .reshape(tensor.shape())?;
        }
        Ok((
            name,
            QTensor::quantize(
                &tensor,
                if tensor.rank() == 1 {
                    GgmlDType::F32
                } else {
                    dtype
                },
            )?,
        ))
    };
    let extra = extra
        .iter()
        .map(|(name, tensor)| (name.to_string(), tensor.clone()));
    let tensors: Vec<_> = weights
        .into_iter()
        .chain(extra)
        .map(tensor)
        .collect::<anyhow::Result<_>>()
        .unwrap();
    let path = folder.join(format!("{dtype:?}.gguf"));
    let metadata: Vec<_> = metadata
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .collect();
    let tensors: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    gguf_file::write(&mut File::create(&path).unwrap(), &metadata, &tensors).unwrap();
    path
}
