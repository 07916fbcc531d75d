//! ProgPrompt (Singh et al., ICRA 2023): the plan is a function with comments, and assertions with recovery steps.
//!
//! The program only looks like Python. It is read line by line into the types below, and never run as code.

use std::vec;

use anyhow::Result;
use heck::ToSnakeCase;
use itertools::Itertools;
use serde_json::json;

use super::brief::Brief;
use super::outcome::Assistant;
use super::plan::{ANY_NUMBER, any_of, any_step};
use super::recipe::ProgPromptRecipe;
use super::similar::repair;
use super::{Agent, Ending, Planner};
use crate::lm::Sampling;
use crate::text::slug;
use crate::world::{Action, Object, Schema, Sight, class_name};

const RETURN: &str = "    return";

pub struct ProgPrompt {
    assistant: Assistant,
    statements: vec::IntoIter<Statement>,
    ending: Ending,
}

/// `grab('cup')`, or `assert near('cup') or find('cup')`, whose step is only taken if the condition is false.
struct Statement {
    /// A test such as `near`, `holding` or `is_open`, and its object, in the shape of an action.
    condition: Option<Action>,
    step: Action,
}

impl ProgPrompt {
    pub fn write(brief: &Brief, recipe: ProgPromptRecipe, agent: &mut Agent) -> Result<Self> {
        let schema = agent.schema().clone();
        let sampling = Sampling {
            max_tokens: recipe.max_tokens,
            grammar: recipe.grammar.then(|| grammar(&schema)),
            stop: vec![RETURN.into(), "\ndef ".into(), "```".into()],
            ..Sampling::default()
        };
        let sample = brief.greedy(
            agent,
            "program",
            json!({ "function": slug(&brief.task.name) }),
            sampling,
        )?;
        let mut statements = Vec::new();
        for line in sample
            .text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let Some(mut statement) = Statement::parse(line, &schema) else {
                agent.note(format!(
                    "dropped `{line}`: it is neither a step nor an assertion"
                ));
                continue;
            };
            for action in statement.condition.iter_mut().chain([&mut statement.step]) {
                repair(action, &schema, brief.tools.embedder)?
                    .into_iter()
                    .for_each(|note| agent.note(note));
            }
            statements.push(statement);
        }
        let ending = match sample.finished {
            _ if statements.is_empty() => Ending::OutOfPlans,
            true => Ending::Finished,
            false => Ending::CutOff,
        };
        Ok(Self {
            assistant: Assistant::new(recipe.help, agent)?,
            statements: statements.into_iter(),
            ending,
        })
    }
}

fn tests(schema: &Schema) -> Vec<String> {
    let states = schema.states.iter().map(|state| format!("is_{state}"));
    ["near", "holding"]
        .map(String::from)
        .into_iter()
        .chain(states)
        .collect()
}

/// At most one comment stands before each statement, so that a program cannot consist of them.
fn grammar(schema: &Schema) -> String {
    let number = if schema.numbers_are_labels {
        "[2-9]"
    } else {
        ANY_NUMBER
    };
    let object = format!("'{}( {number})?'", any_of(schema.classes()));
    let step = any_step(schema, |verbs, arity| {
        let names = any_of(verbs.iter().map(|verb| verb.to_snake_case()));
        format!(r"{names}\({}\)", vec![object.as_str(); arity].join(", "))
    });
    format!(
        r"((    # [a-z ,]{{1,60}}\n)?    (assert {}\({object}\) or )?({step})\n)+{RETURN}",
        any_of(tests(schema))
    )
}

impl Statement {
    fn parse(line: &str, schema: &Schema) -> Option<Self> {
        let (condition, step) = match line.strip_prefix("assert ") {
            Some(rest) => rest
                .split_once(") or ")
                .map(|(test, step)| (Some(format!("{test})")), step))?,
            None => (None, line),
        };
        let is_test = |test: &Action| test.args.len() == 1 && tests(schema).contains(&test.verb);
        let condition = match condition {
            Some(text) => Some(call(&text).filter(is_test)?),
            None => None,
        };
        Some(Self {
            condition,
            step: Action::parse(&call(step)?.to_string(), &schema.verbs).ok()?,
        })
    }
}

/// Reads `name('cup 2', 'table')`.
fn call(text: &str) -> Option<Action> {
    let (name, rest) = text.split_once('(')?;
    let object = |text: &str| {
        let text = text.trim().trim_matches(['\'', '"']);
        let numbered = text
            .rsplit_once(' ')
            .and_then(|(class, number)| Some((class, number.parse().ok()?)));
        let (class, number) = numbered.unwrap_or((text, 1));
        Object {
            class: class_name(class),
            number,
        }
    };
    let args = rest
        .rsplit_once(')')?
        .0
        .split(',')
        .filter(|text| !text.trim().is_empty());
    Some(Action {
        verb: name.trim().into(),
        args: args.map(object).collect_vec(),
    })
}

fn holds(test: &str, sight: Sight) -> bool {
    match test.strip_prefix("is_") {
        Some(state) => sight.states.iter().any(|other| other == state),
        None if test == "holding" => sight.held,
        None => sight.near,
    }
}

impl Planner for ProgPrompt {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let Some(Statement { condition, step }) = self.statements.next() else {
            return Ok(Some(self.ending));
        };
        if condition.is_some_and(|test| {
            agent
                .look(&test.args[0])
                .is_some_and(|sight| holds(&test.verb, sight))
        }) {
            return Ok(None);
        }
        let outcome = self.assistant.act(&step, agent)?;
        Ok(outcome.is_err().then_some(Ending::OutOfCorrections))
    }
}
