//! Messages as a prompt, in the model's own chat template.

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};

use super::files::Vocabulary;
use super::{Message, Prompt, Role};
use crate::text::{self, templates};

const NAME: &str = "the chat template";
/// The turns as plain text, for base models.
const PLAIN: &str = include_str!("../../prompts/chat/plain.jinja");
const BUILT_IN: [(&str, &str); 2] = [
    ("plain", PLAIN),
    ("llama-2", include_str!("../../prompts/chat/llama-2.jinja")),
];

/// The text of a built-in chat template or of a file.
pub fn chat_template(name_or_path: &str) -> Result<String> {
    let source = text::built_in_or_file("chat template", name_or_path, &BUILT_IN)?;
    Ok(text::unix_lines(&source))
}

pub struct Chat {
    /// A template that does not compile is an error only once a chat is written.
    environment: Result<Environment<'static>>,
    /// `None` for a model that has none.
    pub template: Option<String>,
    /// The spellings of the control tokens.
    special: Vec<String>,
}

impl Chat {
    /// `template` replaces the model's own.
    pub fn new(vocabulary: &Vocabulary, template: Option<String>) -> Result<Self> {
        let mut environment = templates::environment()?;
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", fixed_date);
        environment.add_global("bos_token", vocabulary.bos_text.clone());
        environment.add_global("eos_token", vocabulary.eos_text.clone());
        // A reply starts with its answer.
        environment.add_global("enable_thinking", false);
        let added = vocabulary
            .tokenizer
            .get_added_tokens_decoder()
            .into_values();
        let special = added
            .filter(|token| token.special)
            .map(|token| token.content)
            .collect();
        let template = template.or_else(|| vocabulary.chat_template.clone());
        let source = without_generation_tags(template.as_deref().unwrap_or(PLAIN));
        Ok(Self {
            environment: templates::add(&mut environment, NAME, source).map(|()| environment),
            template,
            special,
        })
    }

    pub fn prompt(&self, messages: &[Message]) -> Result<Prompt> {
        let as_text = |message: &Message| Message {
            role: message.role,
            content: self.as_text(&message.content),
        };
        let mut messages: Vec<_> = messages.iter().map(as_text).collect();
        let system = messages.first().filter(|first| first.role == Role::System);
        let system = system.map(|system| system.content.clone());
        let begun = messages.pop_if(|last| last.role == Role::Assistant);
        let mut text = self.render(&messages, true);
        // Mistral's early templates refuse a system turn.
        if text.is_err() && matches!(&messages[..], [system, _, ..] if system.role == Role::System)
        {
            let system = messages.remove(0);
            messages[0].content = format!("{}\n\n{}", system.content, messages[0].content);
            text = self.render(&messages, true);
        }
        let text =
            text.context("the model's chat template failed; --chat-template can replace it")?;

        // Whether a reply starts with a space shows only where the template writes one.
        let text = text.trim_end_matches(' ').to_owned();
        messages.push(Message {
            role: Role::Assistant,
            content: "?".into(),
        });
        let spaced = self.render(&messages, false).is_ok_and(|whole| {
            whole
                .rsplit_once('?')
                .is_some_and(|(before, _)| before.ends_with(' '))
        });
        let prompt = Prompt {
            text,
            is_chat: self.source() != PLAIN,
            spaced,
            is_raw: false,
            system,
        };
        let Some(begun) = begun else {
            return Ok(prompt);
        };
        Ok(Prompt {
            text: format!("{}{}{}", prompt.text, prompt.space(), begun.content),
            spaced: false,
            ..prompt
        })
    }

    /// Whether the template writes a turn differently once others follow it.
    pub fn rewrites_turns(&self) -> bool {
        let roles = [Role::System, Role::User, Role::Assistant, Role::User];
        let turns = roles.map(|role| Message {
            role,
            content: format!("{role:?}"),
        });
        match (self.prompt(&turns[..3]), self.prompt(&turns)) {
            (Ok(start), Ok(whole)) => !whole.text.starts_with(&start.text),
            _ => false,
        }
    }

    fn source(&self) -> &str {
        self.template.as_deref().unwrap_or(PLAIN)
    }

    fn render(&self, messages: &[Message], add_generation_prompt: bool) -> Result<String> {
        let environment = self.environment.as_ref();
        let environment = environment.map_err(|error| anyhow!("{error:#}"))?;
        let variables = context!(messages => Serde(messages), add_generation_prompt);
        templates::render(environment, NAME, variables)
    }

    /// Keeps a control token's spelling inside a message or a choice from becoming that token, by a zero-width space.
    pub fn as_text(&self, content: &str) -> String {
        self.special
            .iter()
            .fold(content.to_owned(), |content, token| {
                let (first, rest) = token.split_at(token.ceil_char_boundary(1));
                content.replace(token, &format!("{first}\u{200b}{rest}"))
            })
    }
}

/// A real clock would change results from day to day. This is the date that Llama 3.2's template takes without one.
fn fixed_date(format: String) -> String {
    let fields = [
        ("%d", "26"),
        ("%m", "07"),
        ("%b", "Jul"),
        ("%B", "July"),
        ("%Y", "2024"),
    ];
    fields
        .iter()
        .fold(format, |date, (field, value)| date.replace(field, value))
}

/// transformers marks replies with `{% generation %}` for training. A block that always runs renders the same.
fn without_generation_tags(template: &str) -> String {
    let rewrite = |piece: &str| {
        let (tag, _) = piece.split_once("%}")?;
        let name = tag.trim_matches(['-', '+']).trim();
        let stand_in = match name {
            "generation" => "if true",
            "endgeneration" => "endif",
            _ => return None,
        };
        Some(piece.replacen(name, stand_in, 1))
    };
    let pieces = template.split("{%");
    pieces
        .map(|piece| rewrite(piece).unwrap_or_else(|| piece.into()))
        .join("{%")
}
