//! A tiny Llama with random weights, written as a model folder.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

const HIDDEN: usize = 48;
const INTERMEDIATE: usize = 80;
const KV_WIDTH: usize = 24;
/// More logits than the tokenizer has tokens, as in Qwen.
const VOCABULARY: usize = 300;

/// In bf16, with tied embeddings.
pub fn tiny() -> TempDir {
    tiny_with(DType::BF16, json!({}))
}

/// `changes` are laid over the config.
pub fn tiny_with(dtype: DType, changes: Value) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut config = json!({
        "model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": INTERMEDIATE, "num_hidden_layers": 2,
        "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": VOCABULARY, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 8192, "rope_theta": 500.0, "tie_word_embeddings": true, "eos_token_id": 0,
    });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: ";
    write_json(&folder.path().join("config.json"), &config);
    write_json(&folder.path().join("tokenizer.json"), &tokenizer());
    write_json(&folder.path().join("tokenizer_config.json"), &json!({ "chat_template": template }));
    let weights = weights(dtype, config["tie_word_embeddings"] == true);
    candle_core::safetensors::save(&weights, folder.path().join("model.safetensors")).unwrap();
    folder
}

pub fn write_json(path: &Path, value: &Value) {
    fs::write(path, value.to_string()).unwrap();
}

/// An end token, the 256 bytes, and a few merges.
fn tokenizer() -> Value {
    let merges = [["t", "h"], ["th", "e"], ["a", "n"], ["Ġ", "the"], ["Ġ", "<"], ["Ġ", "("]];
    let mut letters: Vec<_> = ByteLevel::alphabet().into_iter().map(String::from).collect();
    letters.sort();
    let pieces = ["<|end|>".into()].into_iter().chain(letters).chain(merges.map(|pair| pair.concat()));
    let byte_level = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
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

fn weights(dtype: DType, tied: bool) -> HashMap<String, Tensor> {
    let mut shapes = vec![("model.embed_tokens".into(), vec![VOCABULARY, HIDDEN]), ("model.norm".into(), vec![HIDDEN])];
    shapes.extend((!tied).then(|| ("lm_head".into(), vec![VOCABULARY, HIDDEN])));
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
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let centre = if shape.len() == 1 { 1.0 } else { 0.0 };
        let values =
            (0..shape.iter().product()).map(|_| centre + 0.4 * random.next_u32() as i32 as f32 / i32::MAX as f32);
        let tensor = Tensor::from_iter(values, &Device::Cpu).unwrap().reshape(shape).unwrap();
        (format!("{name}.weight"), tensor.to_dtype(dtype).unwrap())
    };
    shapes.into_iter().map(tensor).collect()
}
