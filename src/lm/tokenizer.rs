//! Text to tokens, and tokens to bytes.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use tokenizers::DecoderWrapper;

use super::files::Vocabulary;
use super::{Prompt, Token, shared_prefix};

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    bytes: Vec<Vec<u8>>,
    /// The most bytes of one token.
    pub longest: usize,
    special: Vec<Token>,
    /// What the tokenizer puts before a text: the BOS token, if the model uses one.
    start: Vec<Token>,
    ends: Vec<Token>,
}

impl Tokenizer {
    /// `vocabulary` is the number of the model's logits.
    pub fn new(
        Vocabulary {
            tokenizer: inner,
            start,
            mut ends,
            ..
        }: Vocabulary,
        vocabulary: usize,
    ) -> Result<Self> {
        let pieces = inner.get_vocab(true);
        let size = pieces.values().max().map_or(0, |&last| last as usize + 1);
        ensure!(
            size <= vocabulary,
            "the tokenizer has {size} tokens, but the model only {vocabulary}; use the model's own"
        );
        ensure!(
            start.iter().all(|&bos| (bos as usize) < size),
            "the model's BOS token is not in its tokenizer"
        );
        ends.retain(|&end| (end as usize) < size);

        let added = inner.get_added_tokens_decoder();
        let byte_level = inner
            .get_decoder()
            .is_some_and(is_byte_level)
            .then(byte_alphabet);
        let mut bytes = vec![Vec::new(); size];
        for (piece, token) in pieces {
            bytes[token as usize] = match &byte_level {
                _ if added.contains_key(&token) => piece.into_bytes(),
                Some(alphabet) => piece
                    .chars()
                    .filter_map(|letter| alphabet.get(&letter).copied())
                    .collect(),
                None => sentencepiece_bytes(&piece),
            };
        }

        let special = added
            .iter()
            .filter(|(_, token)| token.special)
            .map(|(&token, _)| token)
            .collect();
        Ok(Self {
            inner,
            longest: bytes.iter().map(Vec::len).max().unwrap_or(0),
            bytes,
            special,
            start,
            ends,
        })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// A prompt, with a `reply` if there is one. A raw prompt gets BOS unless it spells it; a chat has what its
    /// template wrote.
    pub fn encode(&self, prompt: &Prompt, reply: Option<&str>) -> Result<Vec<Token>> {
        let space = if reply.is_some() { prompt.space() } else { "" };
        let reply = reply.unwrap_or_default();
        let tokens = self.encode_bare(&format!("{}{space}{reply}", prompt.text))?;
        Ok(if prompt.is_chat || tokens.starts_with(&self.start) {
            tokens
        } else {
            [&self.start[..], &tokens].concat()
        })
    }

    /// As [`Self::encode`] for each reply, given the tokens of the prompt `alone`. A reply can only change the last
    /// few of them, so it is encoded behind the prompt's end, not behind all of it.
    pub fn encode_replies(
        &self,
        prompt: &Prompt,
        alone: &[Token],
        replies: &[String],
    ) -> Result<Vec<Vec<Token>>> {
        const END_BYTES: usize = 256;
        /// So many tokens before the first that a reply changes must be those of the whole prompt.
        const ANCHOR: usize = 8;
        let cut = prompt.text.len().saturating_sub(END_BYTES);
        let end = &prompt.text[prompt.text.floor_char_boundary(cut)..];
        let end_alone = self.encode_bare(end)?;
        let encode = |reply: &String| {
            let joined = self.encode_bare(&format!("{end}{}{reply}", prompt.space()))?;
            let kept = shared_prefix(&end_alone, &joined);
            if kept < ANCHOR || !alone.ends_with(&end_alone[kept - ANCHOR..]) {
                return self.encode(prompt, Some(reply));
            }
            let changed = end_alone.len() - kept;
            Ok([&alone[..alone.len() - changed], &joined[kept..]].concat())
        };
        replies.iter().map(encode).collect()
    }

    pub fn encode_bare(&self, text: &str) -> Result<Vec<Token>> {
        Ok(self
            .inner
            .encode_fast(text, false)
            .map_err(anyhow::Error::from_boxed)?
            .get_ids()
            .to_vec())
    }

    pub fn bytes(&self, token: Token) -> &[u8] {
        &self.bytes[token as usize]
    }

    pub fn is_special(&self, token: Token) -> bool {
        self.special.contains(&token)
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
    printable
        .into_iter()
        .map(|byte| (char::from(byte), byte))
        .chain(('\u{100}'..).zip(others))
        .collect()
}

fn sentencepiece_bytes(piece: &str) -> Vec<u8> {
    let byte = piece
        .strip_prefix("<0x")
        .and_then(|rest| u8::from_str_radix(rest.strip_suffix('>')?, 16).ok());
    byte.map_or_else(|| piece.replace('▁', " ").into_bytes(), |byte| vec![byte])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::lm::files::Random;

    /// With no words to stop it, how a run of `a` pairs up depends on where it starts.
    fn pairs() -> Vocabulary {
        let vocab = json!({ "a": 0, "aa": 1, "b": 2, "ab": 3, "é": 4 });
        let model = json!({ "type": "BPE", "vocab": vocab, "merges": [["a", "a"], ["a", "b"]] });
        Vocabulary {
            tokenizer: json!({ "model": model }).to_string().parse().unwrap(),
            start: vec![2],
            ..Random::vocabulary().unwrap()
        }
    }

    #[test]
    fn replies_get_the_tokens_that_the_whole_text_has() {
        let words = "Walk to the table and open the fridge. ".repeat(9);
        let run = format!("{}{}", "éb".repeat(100), "a".repeat(300));
        let replies = ["a", "b", "ble", " table"].map(String::from);
        for (vocabulary, text) in [(Random::vocabulary().unwrap(), words), (pairs(), run)] {
            let tokenizer = Tokenizer::new(vocabulary, usize::MAX).unwrap();
            for (end, _) in text.char_indices() {
                let prompt = text[..end].into();
                let alone = tokenizer.encode(&prompt, None).unwrap();
                let whole = replies
                    .each_ref()
                    .map(|reply| tokenizer.encode(&prompt, Some(reply)).unwrap());
                assert_eq!(
                    tokenizer.encode_replies(&prompt, &alone, &replies).unwrap(),
                    whole
                );
            }
        }
    }
}
