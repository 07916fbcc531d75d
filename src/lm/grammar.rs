//! Regular expressions as token masks, through llguidance.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};

use super::Token;
use super::tokenizer::Tokenizer;

pub struct Grammars {
    tokenizer: Arc<Tokenizer>,
    /// Built on first use, as only sampling under a grammar needs the vocabulary as a trie.
    factory: OnceLock<Result<ParserFactory>>,
}

impl Grammars {
    pub fn new(tokenizer: Arc<Tokenizer>) -> Self {
        Self {
            tokenizer,
            factory: OnceLock::new(),
        }
    }

    /// Matches the text `lead`, and then `regex`.
    pub fn matcher(&self, lead: &str, regex: &str) -> Result<Matcher> {
        regex_syntax::parse(regex).context("the grammar is not a valid regular expression")?;
        let factory = self
            .factory
            .get_or_init(|| factory(&self.tokenizer))
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))?;
        let parser =
            factory.create_parser(TopLevelGrammar::from_regex(&format!("{lead}({regex})")));
        Ok(Matcher::new(Ok(parser.map_err(reason).context(
            "the grammar uses a feature that token masks do not support",
        )?)))
    }
}

/// An error of llguidance, without its mark for the details that it has left out.
pub fn reason(error: anyhow::Error) -> anyhow::Error {
    anyhow!(format!("{error:#}").replace("\n<non-verbose/>", ""))
}

fn factory(tokenizer: &Arc<Tokenizer>) -> Result<ParserFactory> {
    let ends = tokenizer.ends();
    let end = *ends
        .first()
        .context("a grammar needs an end token; add eos_token_id to the model's config.json")?;
    let word = |token: Token| {
        // The marker keeps a grammar's text from being spelled with control tokens.
        let marker = (tokenizer.is_special(token) || ends.contains(&token))
            .then_some(TokTrie::SPECIAL_TOKEN_MARKER);
        marker
            .into_iter()
            .chain(tokenizer.bytes(token).iter().copied())
            .collect()
    };
    let words: Vec<Vec<u8>> = (0..tokenizer.len() as Token).map(word).collect();
    let trie =
        TokTrie::from(&TokRxInfo::new(words.len() as u32, end), &words).with_eos_tokens(ends);
    let vocabulary: TokEnv = Arc::new(Vocabulary {
        tokenizer: tokenizer.clone(),
        trie,
    });
    let mut factory = ParserFactory::new(&vocabulary, InferenceCapabilities::default(), &[])?;
    factory.quiet().limits_mut().verbose_errors = false;
    Ok(factory)
}

struct Vocabulary {
    tokenizer: Arc<Tokenizer>,
    trie: TokTrie,
}

impl Vocabulary {
    /// Encodes text from the middle of a sample. Alone it could gain a leading space, so it goes behind a control
    /// character that merges with nothing.
    fn fragment(&self, text: &str) -> Option<Vec<Token>> {
        let anchor = self.tokenizer.encode_bare("\u{1}").ok()?;
        let tokens = self
            .tokenizer
            .encode_bare(&format!("\u{1}{text}"))
            .ok()?
            .strip_prefix(&anchor[..])?
            .to_vec();
        tokens
            .iter()
            .flat_map(|&token| self.trie.token(token))
            .eq(text.as_bytes())
            .then_some(tokens)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<Token> {
        // Forced text can begin or end inside a character, which the tokenizer cannot be given.
        let tokens = str::from_utf8(bytes)
            .ok()
            .and_then(|text| self.fragment(text));
        tokens.unwrap_or_else(|| self.trie.greedy_tokenize(bytes))
    }
}
