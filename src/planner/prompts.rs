//! The templates in `prompts/`, built in and overridable file by file.
//!
//! A template marks the turns of a chat with `{% filter system %}`, `{% filter user %}` and `{% filter assistant %}`.
//! A last `{% filter reply %}` is the start of the model's reply, which it goes on from.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;

use anyhow::{Context, Result, bail, ensure};
use heck::ToSnakeCase;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::outcome::examples::{self as programs, Example as Program};
use crate::lm::{Message, Role};
use crate::text::{self, templates};
use crate::world::{Action, Verb};

const EXAMPLES: &str = "examples.txt";
const PROGRAMS: &str = "programs.txt";
/// The name under which a run records the user's own programs.
const OWN_PROGRAMS: &str = "own-programs.txt";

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
    "programs.txt",
    "goals.jinja",
    "noun.jinja",
    "same.jinja",
    "member.jinja",
    "synonyms.jinja",
    "whereabouts.jinja",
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
    programs: Vec<Program>,
    own_programs: Vec<Program>,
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
            for name in given_files(folder)? {
                files.insert(name, read(&folder.join(name))?);
            }
        }
        let digests = files
            .iter()
            .map(|(&name, text)| (name, text::sha256(text)))
            .collect();
        let examples = examples(&files.remove(EXAMPLES).unwrap_or_default()).context(EXAMPLES)?;
        let programs =
            programs::parse(&files.remove(PROGRAMS).unwrap_or_default()).context(PROGRAMS)?;
        let mut environment = templates::environment()?;
        environment.add_filter("snake", |name: &str| name.to_snake_case());
        environment.add_filter("gist", gist);
        environment.add_filter("words", super::english::words);
        environment.add_filter("step", |step: &str| {
            step.split(" (")
                .next()
                .unwrap_or(step)
                .replace(['[', ']', '<', '>'], "")
        });
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        for (name, text) in files {
            templates::add(&mut environment, name, text)?;
        }
        Ok(Self {
            environment,
            examples,
            programs,
            own_programs: Vec::new(),
            digests,
        })
    }

    /// Adds a file of the user's own tasks with their goal programs. `outcome-tree` shows the model those that are
    /// most like its task.
    pub fn with_programs(mut self, file: &Path) -> Result<Self> {
        let text = read(file)?;
        self.own_programs = programs::parse(&text).with_context(|| file.display().to_string())?;
        ensure!(
            !self.own_programs.is_empty(),
            "{} has no examples",
            file.display()
        );
        self.digests
            .insert(OWN_PROGRAMS, text::digest(&self.own_programs));
        Ok(self)
    }

    pub(super) fn programs(&self) -> &[Program] {
        &self.programs
    }

    pub(super) fn own_programs(&self) -> &[Program] {
        &self.own_programs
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
        let stray = templates::render(&environment, template, Serde(variables).into())?;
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

fn read(path: &Path) -> Result<String> {
    Ok(text::without_hidden_spaces(&text::read(path)?))
}

/// The built-in files that a folder replaces. One that looks meant for that and would not be read is an error.
fn given_files(folder: &Path) -> Result<Vec<&'static str>> {
    let entries = fs::read_dir(folder)
        .with_context(|| format!("cannot open the prompt folder {}", folder.display()))?;
    let mut names = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && !entry.path().is_dir() {
            names.push(name);
        }
    }
    let known = || BUILT_IN.iter().map(|&(name, _)| name);
    let (given, absent): (Vec<_>, Vec<_>) =
        known().partition(|known| names.iter().any(|name| name == known));
    for name in names.iter().sorted() {
        if given.contains(&name.as_str()) {
            continue;
        }
        let path = folder.join(name);
        let lower = name.to_lowercase();
        let is_meant = |known: &&&str| {
            known.split('.').next() == lower.split('.').next()
                || strsim::osa_distance(known, &lower) <= 1
        };
        if let Some(meant) = absent.iter().find(is_meant) {
            bail!(
                "{} would not be read; name it {meant} or move it away",
                path.display()
            );
        }
        ensure!(
            !lower.ends_with(".jinja"),
            "{} would not be read, as no method has a prompt of that name; rename it or move it away. The prompts are {}",
            path.display(),
            known().join(", ")
        );
    }
    ensure!(
        !given.is_empty(),
        "{} has none of {}",
        folder.display(),
        known().join(", ")
    );
    Ok(given)
}

/// What two names of one task have in common, however they are typed.
pub fn gist(task: &str) -> String {
    text::slug(task)
        .split('_')
        .filter(|word| !["a", "an", "the", "some", "my"].contains(word))
        .collect()
}

fn examples(text: &str) -> Result<Vec<Example>> {
    let example = |(task, lines): (String, Vec<&str>)| Example {
        task,
        steps: lines.iter().map(|line| line.trim().into()).collect(),
    };
    Ok(sections(text)?.into_iter().map(example).collect())
}

/// Each line `Task: <name>` of a file of examples, as the name and the lines that follow it.
pub(super) fn sections(text: &str) -> Result<Vec<(String, Vec<&str>)>> {
    let mut sections: Vec<(String, Vec<&str>)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let heading = line.split_once(':');
        let task = heading.filter(|(label, _)| label.trim().eq_ignore_ascii_case("task"));
        match (task, sections.last_mut()) {
            _ if line.trim().is_empty() || line.trim_start().starts_with('#') => {}
            (Some((_, task)), _) => sections.push((task.trim().into(), Vec::new())),
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => bail!("line {number}: an example starts with `Task: <name>`"),
        }
    }
    Ok(sections)
}
