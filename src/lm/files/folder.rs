//! The settings and tokenizer of a model folder in the layout of transformers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokenizers::{AddedToken, Tokenizer};

use super::checkpoint::AGAIN;
use super::safetensors::{INDEX, advice, shard_names};
use super::{Config, Vocabulary, pieces};
use crate::lm::Token;
use crate::text;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// The first that a folder has is used.
pub const TOKENIZERS: [&str; 2] = ["tokenizer.json", "tokenizer.model"];
const GENERATION_CONFIG: &str = "generation_config.json";
const CHAT_TEMPLATE: &str = "chat_template.jinja";
/// All files but the weights that may be read.
pub const SMALL_FILES: [&str; 7] = [
    CONFIG,
    GENERATION_CONFIG,
    TOKENIZERS[0],
    TOKENIZERS[1],
    TOKENIZER_CONFIG,
    CHAT_TEMPLATE,
    INDEX,
];

/// The files of a folder that make up the model.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let names = SMALL_FILES
        .map(String::from)
        .into_iter()
        .chain(shard_names(folder)?);
    Ok(names
        .map(|name| folder.join(name))
        .filter(|path| path.exists())
        .collect())
}

pub fn config(folder: &Path) -> Result<Config> {
    let path = folder.join(CONFIG);
    ensure!(
        path.exists(),
        "{} is missing: {}",
        path.display(),
        advice(folder)
    );
    Config::new(text::read_json(&path)?).with_context(|| format!("cannot use {}", path.display()))
}

pub fn vocabulary(folder: &Path) -> Result<Vocabulary> {
    let read = |name: &str| {
        if folder.join(name).exists() {
            text::read_json(&folder.join(name))
        } else {
            Ok(Value::Null)
        }
    };
    let settings = read(TOKENIZER_CONFIG)?;
    let tokenizer = tokenizer(folder, &settings)?;
    let text = |name: &str| {
        settings[name]
            .as_str()
            .or(settings[name]["content"].as_str())
            .unwrap_or_default()
            .to_owned()
    };
    let (bos_text, eos_text) = (text("bos_token"), text("eos_token"));

    let start = match (
        settings["add_bos_token"].as_bool(),
        tokenizer.token_to_id(&bos_text),
    ) {
        (Some(false), _) => Vec::new(),
        (Some(true), Some(bos)) => vec![bos],
        _ => {
            let probe = tokenizer
                .encode("a", true)
                .map_err(anyhow::Error::from_boxed)?;
            probe
                .get_ids()
                .iter()
                .zip(probe.get_special_tokens_mask())
                .map_while(|(&id, &added)| (added == 1).then_some(id))
                .collect()
        }
    };

    // The files disagree on the end tokens, so all of them count.
    let mut ends = Vec::from_iter(tokenizer.token_to_id(&eos_text));
    for name in [CONFIG, GENERATION_CONFIG] {
        let ids = &read(name)?["eos_token_id"];
        let ids = ids
            .as_array()
            .map_or(std::slice::from_ref(ids), Vec::as_slice);
        ends.extend(
            ids.iter()
                .filter_map(|id| Token::try_from(id.as_u64()?).ok()),
        );
    }

    let (given, file) = (&settings["chat_template"], folder.join(CHAT_TEMPLATE));
    let named = given
        .as_array()
        .and_then(|templates| templates.iter().find(|entry| entry["name"] == "default"));
    let given = named
        .map_or(given, |entry| &entry["template"])
        .as_str()
        .map(String::from);
    let chat_template = if file.exists() {
        Some(text::read(&file)?)
    } else {
        given
    };
    Ok(Vocabulary {
        tokenizer,
        start,
        ends,
        chat_template,
        bos_text,
        eos_text,
    })
}

fn tokenizer(folder: &Path, settings: &Value) -> Result<Tokenizer> {
    let [json, model] = TOKENIZERS.map(|name| folder.join(name));
    if json.exists() {
        let broken = |error| {
            anyhow!(
                "{} is not a valid tokenizer: {error}; {AGAIN}",
                json.display()
            )
        };
        let mut tokenizer: Tokenizer = text::read(&json)?.parse().map_err(broken)?;
        // The file may ask for these, but nothing is ever truncated here.
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(broken)?;
        return Ok(tokenizer);
    }
    ensure!(
        model.exists(),
        "{} has neither tokenizer.json nor tokenizer.model; copy one from the model's repository",
        folder.display()
    );
    let mut tokenizer = pieces::read_sentencepiece(&model)
        .with_context(|| format!("cannot use {}", model.display()))?;
    // Fine-tunes add tokens beyond the SentencePiece model, and list them by id.
    while let Some(added) =
        settings["added_tokens_decoder"].get(tokenizer.get_vocab_size(true).to_string())
    {
        let token =
            AddedToken::from(added["content"].as_str().unwrap_or_default(), true).normalized(false);
        let added = tokenizer
            .add_special_tokens([token])
            .map_err(anyhow::Error::from_boxed)?;
        ensure!(
            added == 1,
            "{TOKENIZER_CONFIG} adds a token that tokenizer.model has; copy tokenizer.json into the folder"
        );
    }
    Ok(tokenizer)
}
