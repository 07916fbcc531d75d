//! LLaMA-2's real vocabulary on tiny random weights.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use candle_core::DType;
use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{Content, Value};
use prost::encoding;
use serde_json::json;
use tempfile::TempDir;
use tree_planner::lm::{Engine, Options, Token};

use super::{gguf, tiny};

/// A folder that has only `tokenizer.model`, and the same model as a GGUF file.
pub fn models(vocabulary: &Path) -> (TempDir, PathBuf) {
    let mut metadata = Content::read(&mut std::io::BufReader::new(
        File::open(vocabulary).unwrap(),
    ))
    .unwrap()
    .metadata;
    metadata.retain(|key, _| key.starts_with("tokenizer."));
    let list = |key: &str| {
        metadata
            .get(&format!("tokenizer.ggml.{key}"))
            .map_or(&[][..], |list| list.to_vec().unwrap())
    };
    let folder = tiny::tiny_with(
        DType::F16,
        json!({ "vocab_size": list("tokens").len(), "eos_token_id": 2 }),
    );
    for file in ["tokenizer.json", "tokenizer_config.json"] {
        fs::remove_file(folder.path().join(file)).unwrap();
    }
    let pieces = list("tokens")
        .iter()
        .zip(list("scores"))
        .zip(list("token_type"));
    fs::write(folder.path().join("tokenizer.model"), sentencepiece(pieces)).unwrap();
    let file = gguf::convert(folder.path(), GgmlDType::F16, metadata, &[]);
    (folder, file)
}

fn sentencepiece<'a>(pieces: impl Iterator<Item = ((&'a Value, &'a Value), &'a Value)>) -> Vec<u8> {
    let (mut model, mut trainer) = (Vec::new(), Vec::new());
    for ((text, score), kind) in pieces {
        let mut piece = Vec::new();
        encoding::string::encode(1, text.to_string().unwrap(), &mut piece);
        encoding::float::encode(2, &score.to_f32().unwrap(), &mut piece);
        encoding::int32::encode(3, &kind.to_i32().unwrap(), &mut piece);
        encoding::bytes::encode(1, &piece, &mut model);
    }
    encoding::int32::encode(3, &2, &mut trainer);
    encoding::bytes::encode(2, &trainer, &mut model);
    model
}

/// Checks the texts in the `.inp` file beside `vocabulary` against the ids in its `.out` file, and counts them.
pub fn check_ids(vocabulary: &Path, model: &Path, bos: &[Token]) -> usize {
    let [texts, ids] = ["gguf.inp", "gguf.out"]
        .map(|end| fs::read_to_string(vocabulary.with_extension(end)).unwrap());
    let engine = Engine::load(model, &Options::default()).unwrap();
    for (text, ids) in texts.split("\n__ggml_vocab_test__\n").zip(ids.lines()) {
        let ids: Vec<Token> = ids
            .split_whitespace()
            .map(|id| id.parse().unwrap())
            .collect();
        assert_eq!(
            engine.tokenize(text).unwrap(),
            [bos, &ids].concat(),
            "{text:?}"
        );
    }
    ids.lines().count()
}
