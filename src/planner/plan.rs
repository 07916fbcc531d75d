//! How plans are written: the grammar that the model samples under, and the reading of what it wrote.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use regex_syntax::escape;
use serde::{Deserialize, Serialize};

use super::similar::repair;
use super::{END, Move};
use crate::lm::{Embedder, Sample};
use crate::world::{Action, ParseError, Schema};

/// For a world whose objects have numbers of their own.
pub(super) const ANY_NUMBER: &str = "(0|[1-9][0-9]{0,8})";

/// A regular expression for one or more steps over the schema's verbs and classes, and then the end.
pub fn grammar(schema: &Schema) -> String {
    format!(r"(({})\n)+{}", step_grammar(schema), escape(END))
}

pub(super) fn step_grammar(schema: &Schema) -> String {
    let number = if schema.numbers_are_labels {
        "[1-9]"
    } else {
        ANY_NUMBER
    };
    let object = format!(r" <{}> \({number}\)", any_of(schema.classes()));
    any_step(schema, |verbs, arity| {
        format!(r"\[{}\]{}", any_of(verbs), object.repeat(arity))
    })
}

/// The alternatives that `write` makes of the verbs of each arity.
pub(super) fn any_step(schema: &Schema, write: impl Fn(&[&String], usize) -> String) -> String {
    let verbs = schema
        .verbs
        .iter()
        .map(|verb| (verb.arity, &verb.name))
        .into_group_map();
    verbs
        .iter()
        .sorted()
        .map(|(&arity, names)| write(names, arity))
        .join("|")
}

/// A regular expression for exactly these texts.
pub(crate) fn any_of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!(
        "({})",
        texts
            .into_iter()
            .map(|text| escape(text.as_ref()))
            .join("|")
    )
}

/// Reads one line, of which a blank one is the end.
pub(super) fn read_step(
    line: &str,
    schema: &Schema,
    embedder: Option<&dyn Embedder>,
) -> Result<Result<Move, ParseError>> {
    if line.trim().is_empty() || line.contains(END) {
        return Ok(Ok(Move::End));
    }
    Ok(match Action::salvage(line, &schema.verbs) {
        Ok((mut action, _)) => {
            repair(&mut action, schema, embedder).map(|_| Ok(Move::Act(action)))?
        }
        Err(error) => Err(error),
    })
}

/// A sample, and what was made of it. Malformed output is data, never an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    #[serde(flatten)]
    pub sample: Sample,
    /// Empty if the plan was dropped.
    pub steps: Vec<String>,
    /// What was dropped or repaired, and why.
    pub notes: Vec<String>,
}

impl Plan {
    /// As in the paper, a line with no known verb is dropped, an unknown class becomes the most similar one of the
    /// house, and a plan that is still invalid is dropped. Also returns its path in the action tree, which has
    /// no end if the sample was cut off, with the log-probability of each move.
    pub fn read(
        sample: Sample,
        schema: &Schema,
        embedder: Option<&dyn Embedder>,
    ) -> Result<(Self, Vec<(Move, f64)>)> {
        let (mut actions, mut logprobs, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        let mut text = sample.text.as_str();
        if !sample.finished {
            notes.push(format!(
                "cut off after {} tokens; its whole lines are kept",
                sample.tokens
            ));
            text = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
        }
        let (mut draws, mut end) = (sample.draws.iter().peekable(), 0);
        for line in text.split_inclusive('\n') {
            end += line.len();
            let logprob: f64 = draws
                .peeking_take_while(|(start, _)| *start < end)
                .map(|(_, logprob)| logprob)
                .sum();
            match (line.trim(), Action::salvage(line, &schema.verbs)) {
                ("", _) => {}
                (_, Ok((mut action, stray))) => {
                    notes.extend(stray.map(|words| format!("dropped `{words}` from {action}")));
                    notes.extend(repair(&mut action, schema, embedder)?);
                    actions.push(action);
                    logprobs.push(logprob);
                }
                (line, Err(ParseError::Verb(error))) => {
                    notes.push(format!("dropped `{line}`: {error}"))
                }
                (line, Err(error)) => {
                    notes.push(format!("dropped the plan at `{line}`: {error}"));
                    actions.clear();
                    break;
                }
            }
        }
        logprobs.push(draws.map(|(_, logprob)| logprob).sum());
        if schema.numbers_are_labels {
            renumber(&mut actions);
        }
        let (steps, ends) = (
            actions.iter().map(Action::to_string).collect(),
            sample.finished && !actions.is_empty(),
        );
        let moves = actions
            .into_iter()
            .map(Move::Act)
            .chain(ends.then_some(Move::End));
        Ok((
            Self {
                sample,
                steps,
                notes,
            },
            moves.zip(logprobs).collect(),
        ))
    }
}

/// Numbers each class's objects in the order that they come up. A number is only a label, so plans that differ in
/// nothing else must merge, and one plan's stray label must not use up the object that another plan means.
fn renumber(actions: &mut [Action]) {
    let mut labels: HashMap<String, Vec<u32>> = HashMap::new();
    for object in actions.iter_mut().flat_map(|action| &mut action.args) {
        let labels = labels.entry(object.class.clone()).or_default();
        if !labels.contains(&object.number) {
            labels.push(object.number);
        }
        object.number = 1 + labels
            .iter()
            .take_while(|&&label| label != object.number)
            .count() as u32;
    }
}
