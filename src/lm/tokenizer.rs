//! Text to tokens, and tokens to bytes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use tokenizers::DecoderWrapper;

use super::Token;
use crate::text;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    bytes: Vec<Vec<u8>>,
    special: Vec<Token>,
    /// What the tokenizer puts before a text: the BOS token, if the model uses one.
    start: Vec<Token>,
    ends: Vec<Token>,
}

/// Reads `tokenizer.json`, without the truncation and padding that it may ask for.
pub fn read(folder: &Path) -> Result<tokenizers::Tokenizer> {
    let path = folder.join("tokenizer.json");
    ensure!(path.exists(), "{} is missing: copy it from the model's repository into the folder", path.display());
    let broken = |error| anyhow!("{} is not a valid tokenizer: {error}; download or copy it again", path.display());
    let mut tokenizer: tokenizers::Tokenizer = text::read(&path)?.parse().map_err(broken)?;
    tokenizer.with_padding(None).with_truncation(None).map_err(broken)?;
    Ok(tokenizer)
}

/// A JSON file of the model folder that may be absent.
pub fn settings(folder: &Path, name: &str) -> Result<Value> {
    let path = folder.join(name);
    if path.exists() { text::read_json(&path) } else { Ok(Value::Null) }
}

/// A token's text in `tokenizer_config.json`, which is a string or an object.
pub fn token_text(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

impl Tokenizer {
    pub fn load(folder: &Path, vocabulary: usize) -> Result<Self> {
        let inner = read(folder)?;
        let pieces = inner.get_vocab(true);
        let size = pieces.values().max().map_or(0, |&last| last as usize + 1);
        ensure!(
            size <= vocabulary,
            "the tokenizer in {} has {size} tokens, but the model only {vocabulary}",
            folder.display()
        );

        let added = inner.get_added_tokens_decoder();
        let byte_level = inner.get_decoder().is_some_and(is_byte_level).then(byte_alphabet);
        let mut bytes = vec![Vec::new(); size];
        for (piece, token) in pieces {
            bytes[token as usize] = match &byte_level {
                _ if added.contains_key(&token) => piece.into_bytes(),
                Some(alphabet) => piece.chars().filter_map(|letter| alphabet.get(&letter).copied()).collect(),
                None => sentencepiece_bytes(&piece),
            };
        }

        // The files disagree on the end tokens, so all of them count.
        let mut ends = Vec::new();
        for name in ["config.json", "generation_config.json"] {
            let ids = &settings(folder, name)?["eos_token_id"];
            ends.extend(
                ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice).iter().filter_map(Value::as_u64),
            );
        }
        let named = token_text(&settings(folder, "tokenizer_config.json")?["eos_token"])
            .and_then(|text| inner.token_to_id(text));
        let ends = ends.into_iter().filter(|&end| end < size as u64).map(|end| end as Token).chain(named).collect();

        let probe = inner.encode("a", true).map_err(anyhow::Error::from_boxed)?;
        let start =
            probe.get_ids()[..probe.get_special_tokens_mask().iter().take_while(|&&added| added == 1).count()].to_vec();
        let special = added.iter().filter(|(_, token)| token.special).map(|(&token, _)| token).collect();
        Ok(Self { inner, bytes, special, start, ends })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// A whole prompt, with BOS once, whether or not a chat template wrote it.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        let tokens = self.encode_bare(text)?;
        Ok(if tokens.starts_with(&self.start) { tokens } else { [&self.start[..], &tokens].concat() })
    }

    pub fn encode_bare(&self, text: &str) -> Result<Vec<Token>> {
        Ok(self.inner.encode_fast(text, false).map_err(anyhow::Error::from_boxed)?.get_ids().to_vec())
    }

    pub fn bytes(&self, token: Token) -> &[u8] {
        &self.bytes[token as usize]
    }

    pub fn is_special(&self, token: Token) -> bool {
        self.special.contains(&token)
    }

    pub fn special_texts(&self) -> Vec<String> {
        self.special.iter().map(|&token| String::from_utf8_lossy(self.bytes(token)).into_owned()).collect()
    }

    /// The tokens that end a sample.
    pub fn ends(&self) -> &[Token] {
        &self.ends
    }
}

fn is_byte_level(decoder: &DecoderWrapper) -> bool {
    match decoder {
        DecoderWrapper::Sequence(sequence) => sequence.get_decoders().iter().any(is_byte_level),
        decoder => matches!(decoder, DecoderWrapper::ByteLevel(_)),
    }
}

/// Byte-level vocabularies spell a printable byte as itself, and the others as the letters from U+0100 on.
fn byte_alphabet() -> HashMap<char, u8> {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(others)).collect()
}

fn sentencepiece_bytes(piece: &str) -> Vec<u8> {
    let byte = piece.strip_prefix("<0x").and_then(|rest| u8::from_str_radix(rest.strip_suffix('>')?, 16).ok());
    byte.map_or_else(|| piece.replace('▁', " ").into_bytes(), |byte| vec![byte])
}
