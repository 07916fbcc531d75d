//! A tiny Llama with random weights, written as a model folder.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

const HIDDEN: usize = 48;
const INTERMEDIATE: usize = 96;
const KV_WIDTH: usize = 24;
/// More logits than the tokenizer has tokens, as in Qwen.
const VOCABULARY: usize = 300;

/// In bf16, with tied embeddings.
#[allow(dead_code, reason = "not every test target needs it")]
pub fn tiny() -> TempDir {
    tiny_with(DType::BF16, json!({}))
}

/// `changes` are laid over the config.
pub fn tiny_with(dtype: DType, changes: Value) -> TempDir {
    let mut config = json!({
        "model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": INTERMEDIATE, "num_hidden_layers": 2,
        "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": VOCABULARY, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 8192, "rope_theta": 500.0, "tie_word_embeddings": true, "eos_token_id": 0,
    });
    config
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    write_model(
        &config,
        shapes(
            config["vocab_size"].as_u64().unwrap() as usize,
            config["tie_word_embeddings"] == true,
        ),
        dtype,
    )
}

pub fn write_model(config: &Value, shapes: HashMap<String, Vec<usize>>, dtype: DType) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let template =
        "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: ";
    write_json(&folder.path().join("config.json"), config);
    write_json(&folder.path().join("tokenizer.json"), &tokenizer());
    write_json(
        &folder.path().join("tokenizer_config.json"),
        &json!({ "chat_template": template }),
    );
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let values = (0..shape.iter().product::<usize>() as u32)
            .map(|index| weight(&name, index))
            .collect();
        (
            name,
            Tensor::from_vec::<_, f32>(values, shape, &Device::Cpu)
                .unwrap()
                .to_dtype(dtype)
                .unwrap(),
        )
    };
    let weights: HashMap<_, _> = shapes.into_iter().map(tensor).collect();
    candle_core::safetensors::save(&weights, folder.path().join("model.safetensors")).unwrap();
    folder
}

pub fn write_json(path: &Path, value: &Value) {
    fs::write(path, value.to_string()).unwrap();
}

/// An end token, the 256 bytes, and a few merges.
fn tokenizer() -> Value {
    let merges = [
        ["t", "h"],
        ["th", "e"],
        ["a", "n"],
        ["Ġ", "the"],
        ["Ġ", "<"],
        ["Ġ", "("],
    ];
    let mut letters: Vec<_> = ByteLevel::alphabet()
        .into_iter()
        .map(String::from)
        .collect();
    letters.sort();
    let pieces = ["<|end|>".into()]
        .into_iter()
        .chain(letters)
        .chain(merges.map(|pair| pair.concat()));
    let byte_level =
        json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    json!({
        "added_tokens": [{
            "id": 0, "content": "<|end|>", "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": { "type": "BPE", "vocab": pieces.zip(0..).collect::<HashMap<String, u32>>(), "merges": merges },
    })
}

fn shapes(vocabulary: usize, tied: bool) -> HashMap<String, Vec<usize>> {
    let mut shapes = vec![
        ("model.embed_tokens".into(), vec![vocabulary, HIDDEN]),
        ("model.norm".into(), vec![HIDDEN]),
    ];
    shapes.extend((!tied).then(|| ("lm_head".into(), vec![vocabulary, HIDDEN])));
    for layer in 0..2 {
        let parts = [
            ("input_layernorm", vec![HIDDEN]),
            ("self_attn.q_proj", vec![HIDDEN, HIDDEN]),
            ("self_attn.k_proj", vec![KV_WIDTH, HIDDEN]),
            ("self_attn.v_proj", vec![KV_WIDTH, HIDDEN]),
            ("self_attn.o_proj", vec![HIDDEN, HIDDEN]),
            ("post_attention_layernorm", vec![HIDDEN]),
            ("mlp.gate_proj", vec![INTERMEDIATE, HIDDEN]),
            ("mlp.up_proj", vec![INTERMEDIATE, HIDDEN]),
            ("mlp.down_proj", vec![HIDDEN, INTERMEDIATE]),
        ];
        shapes.extend(parts.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape)));
    }
    shapes
        .into_iter()
        .map(|(name, shape): (String, _)| (name + ".weight", shape))
        .collect()
}

/// The formula of `reference/make_families.py`.
fn weight(name: &str, index: u32) -> f32 {
    let start = (1..)
        .zip(name.bytes())
        .map(|(place, byte)| place * u32::from(byte))
        .sum::<u32>()
        .wrapping_mul(65537);
    let mixed = (0..2).fold(start.wrapping_add(index), |mixed, _| {
        (mixed ^ mixed >> 16).wrapping_mul(0x45D_9F3B)
    });
    (((mixed >> 16) % 97) as f32 - 48.0) / 128.0 + f32::from(name.contains("norm"))
}
