//! The templates in `prompts/`, built in and overridable file by file.
//!
//! A template marks the turns of a chat with `{% filter system %}`, `{% filter user %}` and `{% filter assistant %}`.
//! A last `{% filter reply %}` is the start of the model's reply, which it goes on from.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;

use anyhow::{Context, Result, anyhow, bail, ensure};
use heck::ToSnakeCase;
use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::lm::{Message, Role};
use crate::text;
use crate::world::{Action, Verb};

const EXAMPLES: &str = "examples.txt";

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../prompts/", $name)))),*] };
}
const BUILT_IN: &[(&str, &str)] = built_in![
    "examples.txt",
    "opening.jinja",
    "sample.jinja",
    "decide.jinja",
    "letters.jinja",
    "weigh.jinja",
    "step.jinja",
    "zero-shot.jinja",
    "program.jinja",
    "outcomes.jinja",
    "steps.jinja",
    "names.jinja",
    "where.jinja",
    "required.jinja",
    "briefing.jinja",
    "menu.jinja",
    "coela.jinja",
    "coela-answer.jinja",
    "situation.jinja",
    "react.jinja",
    "reflect.jinja",
    "tot.jinja",
    "rules.jinja",
    "rewrite.jinja",
    "revise.jinja"
];

pub struct Prompts {
    environment: Environment<'static>,
    examples: Vec<Example>,
    digests: BTreeMap<&'static str, String>,
}

#[derive(Clone, Serialize)]
pub struct Example {
    pub task: String,
    pub steps: Vec<String>,
}

impl Example {
    pub fn actions(&self, verbs: &[Verb]) -> Result<Vec<Action>> {
        let parse = |step: &String| {
            Action::parse(step, verbs)
                .with_context(|| format!("{EXAMPLES}, task \"{}\", step `{step}`", self.task))
        };
        self.steps.iter().map(parse).collect()
    }
}

impl Prompts {
    /// The files in `folder` replace the built-in ones of the same name.
    pub fn load(folder: Option<&Path>) -> Result<Self> {
        let mut files: BTreeMap<_, _> = BUILT_IN
            .iter()
            .map(|&(name, text)| (name, text.to_owned()))
            .collect();
        if let Some(folder) = folder {
            fs::read_dir(folder)
                .with_context(|| format!("cannot open the prompt folder {}", folder.display()))?;
            let given: Vec<_> = files
                .keys()
                .copied()
                .filter(|name| folder.join(name).exists())
                .collect();
            ensure!(
                !given.is_empty(),
                "{} has none of {}",
                folder.display(),
                files.keys().join(", ")
            );
            for name in given {
                files.insert(name, text::read(&folder.join(name))?.replace("\r\n", "\n"));
            }
        }
        let digests = files
            .iter()
            .map(|(&name, text)| (name, text::sha256(text)))
            .collect();
        let examples = examples(&files.remove(EXAMPLES).unwrap_or_default())?;
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()?,
        );
        environment.add_filter("snake", |name: &str| name.to_snake_case());
        environment.add_filter("gist", gist);
        environment.add_filter("step", |step: &str| {
            step.split(" (")
                .next()
                .unwrap_or(step)
                .replace(['[', ']', '<', '>'], "")
        });
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        for (name, text) in files {
            environment.add_template_owned(name, text)?;
        }
        Ok(Self {
            environment,
            examples,
            digests,
        })
    }

    /// The SHA-256 of one of the files.
    pub fn digest(&self, name: &str) -> Option<&String> {
        self.digests.get(name)
    }

    pub fn examples(&self) -> &[Example] {
        &self.examples
    }

    /// The turns that a template writes. Empty ones are left out, and neighbours of one role are joined.
    pub fn messages(&self, template: &str, variables: impl Serialize) -> Result<Vec<Message>> {
        let (mut environment, (sender, turns)) = (self.environment.clone(), channel());
        for (name, role) in [
            ("system", Role::System),
            ("user", Role::User),
            ("assistant", Role::Assistant),
        ] {
            let sender = sender.clone();
            environment.add_filter(name, move |content: &str| {
                sender
                    .send(Message {
                        role,
                        content: content.trim().to_owned(),
                    })
                    .ok();
                ""
            });
        }
        environment.add_filter("reply", move |content: &str| {
            sender
                .send(Message {
                    role: Role::Assistant,
                    content: content.to_owned(),
                })
                .ok();
            ""
        });
        let rendered = environment.get_template(template)?.render(Serde(variables));
        // The long form shows the line and its variables.
        let stray = rendered.map_err(|error| anyhow!("{error:#}"))?;
        ensure!(
            stray.trim().is_empty(),
            "{template} has text outside a system, user, assistant or reply filter: {:?}",
            stray.trim()
        );
        let mut messages: Vec<Message> = Vec::new();
        for turn in turns.try_iter().filter(|turn| !turn.content.is_empty()) {
            match messages.last_mut() {
                Some(last) if last.role == turn.role => {
                    last.content = format!("{}\n{}", last.content, turn.content)
                }
                _ => messages.push(turn),
            }
        }
        Ok(messages)
    }
}

/// What two names of one task have in common, however they are typed.
pub fn gist(task: &str) -> String {
    text::slug(task)
        .split('_')
        .filter(|word| !["a", "an", "the", "some", "my"].contains(word))
        .collect()
}

fn examples(text: &str) -> Result<Vec<Example>> {
    let mut examples: Vec<Example> = Vec::new();
    for (number, line) in (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty())
    {
        let task = line
            .split_once(':')
            .filter(|(label, _)| label.trim().eq_ignore_ascii_case("task"));
        match (task, examples.last_mut()) {
            (Some((_, task)), _) => examples.push(Example {
                task: task.trim().into(),
                steps: Vec::new(),
            }),
            (None, Some(example)) => example.steps.push(line.into()),
            (None, None) => {
                bail!("{EXAMPLES}, line {number}: an example starts with `Task: <name>`")
            }
        }
    }
    Ok(examples)
}
