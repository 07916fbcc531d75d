//! Tokenizers built from a list of pieces, as GGUF files and SentencePiece models give them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use serde_json::{Value, json};
use tokenizers::models::bpe::{BPE, Merges, Vocab};
use tokenizers::processors::template::TemplateProcessing;
use tokenizers::{AddedToken, DecoderWrapper, NormalizerWrapper, PreTokenizerWrapper, Tokenizer};

/// The fields and their numbers are those of SentencePiece's model file. GGUF numbers the kinds alike.
#[derive(Message)]
pub struct Piece {
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(float, tag = "2")]
    pub score: f32,
    #[prost(int32, tag = "3", default = "1")]
    pub kind: i32,
}

const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
pub const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
pub const UNUSED: i32 = 5;

#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Trainer {
    /// 2 is BPE.
    #[prost(int32, tag = "3")]
    algorithm: i32,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes, tag = "2")]
    replacements: Vec<u8>,
    #[prost(bool, tag = "3", default = "true")]
    leading_space: bool,
}

/// Reads `tokenizer.model`. Like LLaMA's, the result puts `<s>` before a text.
pub fn read_sentencepiece(path: &Path) -> Result<Tokenizer> {
    const ADVICE: &str = "copy tokenizer.json from the model's repository into the folder";
    let model = Model::decode(&std::fs::read(path)?[..])
        .with_context(|| format!("it is not a SentencePiece model; {ADVICE}"))?;
    let normalizer = model.normalizer.unwrap_or_default();
    let is_llamas_kind = model.trainer.is_some_and(|trainer| trainer.algorithm == 2)
        && normalizer.replacements.is_empty();
    ensure!(
        is_llamas_kind,
        "only BPE without normalisation is supported; {ADVICE}"
    );
    let mut tokenizer = sentencepiece(&model.pieces, normalizer.leading_space)?;
    if let Some(bos) = tokenizer.token_to_id("<s>") {
        let mut template = TemplateProcessing::builder();
        template
            .try_single("<s> $A")
            .map_err(anyhow::Error::msg)?
            .special_tokens(vec![("<s>", bos)]);
        tokenizer.with_post_processor(Some(template.build()?));
    }
    Ok(tokenizer)
}

/// SentencePiece's BPE always joins the neighbours that make the piece with the highest score.
pub fn sentencepiece(pieces: &[Piece], leading_space: bool) -> Result<Tokenizer> {
    let vocabulary = ids(pieces);
    let mut best_first: Vec<_> = pieces.iter().filter(|piece| piece.kind == NORMAL).collect();
    best_first.sort_by(|a, b| b.score.total_cmp(&a.score));
    let splits = best_first.iter().flat_map(|piece| {
        piece
            .text
            .char_indices()
            .skip(1)
            .map(|(at, _)| piece.text.split_at(at))
    });
    let merges = splits
        .filter(|(left, right)| vocabulary.contains_key(*left) && vocabulary.contains_key(*right));
    let merges = merges
        .map(|(left, right)| (left.into(), right.into()))
        .collect();
    let bpe = BPE::builder()
        .vocab_and_merges(vocabulary, merges)
        .byte_fallback(true)
        .build();

    let prepend = leading_space.then(|| json!({ "type": "Prepend", "prepend": "▁" }));
    let replace = json!({ "type": "Replace", "pattern": { "String": " " }, "content": "▁" });
    let normalizer = json!({ "type": "Sequence", "normalizers": Vec::from_iter(prepend.into_iter().chain([replace])) });
    assemble(
        bpe.map_err(anyhow::Error::from_boxed)?,
        pieces,
        [normalizer, Value::Null, Value::Null],
    )
}

/// Byte-level BPE. `splitter` is GGUF's name for the rule that first cuts a text into words.
pub fn byte_level(pieces: &[Piece], merges: Merges, splitter: &str) -> Result<Tokenizer> {
    let bytes = |use_regex| json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": use_regex });
    let words = |digits: &str| {
        let letters = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+";
        let regex = format!(
            r"{letters}|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        json!([{ "type": "Split", "pattern": { "Regex": regex }, "behavior": "Isolated", "invert": false }, bytes(false)])
    };
    let (normalizer, steps) = match splitter {
        "llama-bpe" | "smaug-bpe" => (Value::Null, words("{1,3}")),
        "qwen2" => (json!({ "type": "NFC" }), words("")),
        "smollm" => (
            Value::Null,
            json!([{ "type": "Digits", "individual_digits": true }, bytes(true)]),
        ),
        "gpt-2" => (Value::Null, json!([bytes(true)])),
        other => bail!(
            "its pre-tokenizer \"{other}\" is not supported; use the model's safetensors folder"
        ),
    };
    let bpe = BPE::builder()
        .vocab_and_merges(ids(pieces), merges)
        .ignore_merges(matches!(splitter, "llama-bpe" | "smaug-bpe"))
        .build();
    let splitter = json!({ "type": "Sequence", "pretokenizers": steps });
    assemble(
        bpe.map_err(anyhow::Error::from_boxed)?,
        pieces,
        [normalizer, splitter, bytes(false)],
    )
}

fn ids(pieces: &[Piece]) -> Vocab {
    pieces
        .iter()
        .map(|piece| piece.text.clone())
        .zip(0..)
        .collect()
}

/// The three parts are written as in `tokenizer.json`.
fn assemble(
    bpe: BPE,
    pieces: &[Piece],
    [normalizer, splitter, decoder]: [Value; 3],
) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::new(bpe);
    tokenizer
        .with_normalizer(serde_json::from_value::<Option<NormalizerWrapper>>(
            normalizer,
        )?)
        .map_err(anyhow::Error::from_boxed)?;
    tokenizer.with_pre_tokenizer(serde_json::from_value::<Option<PreTokenizerWrapper>>(
        splitter,
    )?);
    tokenizer.with_decoder(serde_json::from_value::<Option<DecoderWrapper>>(decoder)?);
    let whole = pieces
        .iter()
        .filter(|piece| matches!(piece.kind, UNKNOWN | CONTROL | USER_DEFINED));
    let whole = whole
        .map(|piece| AddedToken::from(&piece.text, piece.kind != USER_DEFINED).normalized(false));
    tokenizer
        .add_tokens(whole)
        .map_err(anyhow::Error::from_boxed)?;
    Ok(tokenizer)
}
