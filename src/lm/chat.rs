//! Messages as a prompt, in the model's own chat template.

use std::path::Path;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};

use super::Message;
use super::tokenizer::{settings, token_text};
use crate::text;

/// For base models, which have no template: the turns as plain text.
const PLAIN: &str = include_str!("../../prompts/base-model.jinja");

pub struct Chat {
    environment: Environment<'static>,
    template: String,
    /// The spellings of the control tokens.
    special: Vec<String>,
}

impl Chat {
    pub fn load(folder: &Path, special: Vec<String>) -> Result<Self> {
        let (settings, file) = (settings(folder, "tokenizer_config.json")?, folder.join("chat_template.jinja"));
        let given = &settings["chat_template"];
        let named = given.as_array().and_then(|templates| templates.iter().find(|entry| entry["name"] == "default"));
        let given = named.map_or(given, |entry| &entry["template"]).as_str();
        let template = if file.exists() { text::read(&file)? } else { given.unwrap_or(PLAIN).into() };

        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        for name in ["bos_token", "eos_token"] {
            environment.add_global(name, token_text(&settings[name]).unwrap_or_default().to_owned());
        }
        Ok(Self { environment, template, special })
    }

    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let messages: Vec<_> = messages
            .iter()
            .map(|Message { role, content }| Message { role: *role, content: self.as_text(content) })
            .collect();
        let context = context!(messages => Serde(&messages), add_generation_prompt => true);
        self.environment.render_str(&self.template, context).context("the model's chat template failed")
    }

    /// Keeps a control token's spelling inside a message from becoming that token, by a zero-width space.
    fn as_text(&self, content: &str) -> String {
        self.special.iter().fold(content.to_owned(), |content, token| {
            let (first, rest) = token.split_at(token.ceil_char_boundary(1));
            content.replace(token, &format!("{first}\u{200b}{rest}"))
        })
    }
}
