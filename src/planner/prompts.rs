//! The templates in `prompts/`, built in and overridable file by file.
//!
//! A template marks the turns of a chat with `{% filter system %}`, `{% filter user %}` and `{% filter assistant %}`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;

use anyhow::{Context, Result, bail, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;

use crate::lm::{Message, Role};
use crate::text;

const EXAMPLES: &str = "examples.txt";
const BUILT_IN: [(&str, &str); 4] = [
    (EXAMPLES, include_str!("../../prompts/examples.txt")),
    ("opening.jinja", include_str!("../../prompts/opening.jinja")),
    ("sample.jinja", include_str!("../../prompts/sample.jinja")),
    ("decide.jinja", include_str!("../../prompts/decide.jinja")),
];

pub struct Prompts {
    environment: Environment<'static>,
    digest: String,
}

#[derive(Serialize)]
struct Example<'a> {
    task: &'a str,
    steps: Vec<&'a str>,
}

impl Prompts {
    /// The files in `folder` replace the built-in ones of the same name.
    pub fn load(folder: Option<&Path>) -> Result<Self> {
        let mut files: BTreeMap<_, _> = BUILT_IN.map(|(name, text)| (name, text.to_owned())).into();
        if let Some(folder) = folder {
            fs::read_dir(folder).with_context(|| format!("cannot open the prompt folder {}", folder.display()))?;
            let given: Vec<_> = files.keys().copied().filter(|name| folder.join(name).exists()).collect();
            ensure!(
                !given.is_empty(),
                "{} has none of {}",
                folder.display(),
                BUILT_IN.map(|(name, _)| name).join(", ")
            );
            for name in given {
                files.insert(name, text::read(&folder.join(name))?.replace("\r\n", "\n"));
            }
        }
        let digest = text::sha256(&serde_json::to_string(&files)?);
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        for (name, text) in files {
            match name {
                EXAMPLES => environment.add_global("examples", Value::from(Serde(examples(&text)?))),
                _ => environment.add_template_owned(name, text)?,
            }
        }
        Ok(Self { environment, digest })
    }

    /// SHA-256 of the templates and examples in use.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The turns that a template writes. Empty ones are left out, and neighbours of one role are joined.
    pub fn messages(&self, template: &str, variables: impl Serialize) -> Result<Vec<Message>> {
        let (mut environment, (sender, turns)) = (self.environment.clone(), channel());
        for (name, role) in [("system", Role::System), ("user", Role::User), ("assistant", Role::Assistant)] {
            let sender = sender.clone();
            environment.add_filter(name, move |content: &str| {
                sender.send(Message { role, content: content.trim().to_owned() }).ok();
                ""
            });
        }
        let stray = environment.get_template(template)?.render(Serde(variables))?;
        ensure!(
            stray.trim().is_empty(),
            "{template} has text outside a system, user or assistant filter: {:?}",
            stray.trim()
        );
        let mut messages: Vec<Message> = Vec::new();
        for turn in turns.try_iter().filter(|turn| !turn.content.is_empty()) {
            match messages.last_mut() {
                Some(last) if last.role == turn.role => last.content = format!("{}\n{}", last.content, turn.content),
                _ => messages.push(turn),
            }
        }
        Ok(messages)
    }
}

fn examples(text: &str) -> Result<Vec<Example<'_>>> {
    let mut examples: Vec<Example> = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty()) {
        let task = line.split_once(':').filter(|(label, _)| label.trim().eq_ignore_ascii_case("task"));
        match (task, examples.last_mut()) {
            (Some((_, task)), _) => examples.push(Example { task: task.trim(), steps: Vec::new() }),
            (None, Some(example)) => example.steps.push(line),
            (None, None) => bail!("{EXAMPLES}, line {number}: an example starts with `Task: <name>`"),
        }
    }
    Ok(examples)
}
