//! How plans are written: the grammar that the model samples under, and the reading of what it wrote.

use std::collections::HashMap;

use anyhow::{Context, Result};
use regex_syntax::escape;
use serde::{Deserialize, Serialize};

use super::action_tree::{END, Move};
use crate::lm::{Embedder, Sample};
use crate::world::{Action, ParseError, Schema};

/// A regular expression for one or more steps over the schema's verbs and classes, and then the end.
pub fn grammar(schema: &Schema) -> String {
    let any = |names: Vec<&String>| names.into_iter().map(|name| escape(name)).collect::<Vec<_>>().join("|");
    let object = format!(r" <({})> \([1-9]\)", any(classes(schema).collect()));
    let mut verbs: Vec<_> = schema.verbs.iter().collect();
    verbs.sort_by_key(|verb| verb.arity);
    let steps = verbs.chunk_by(|a, b| a.arity == b.arity).map(|verbs| {
        format!(r"\[({})\]{}", any(verbs.iter().map(|verb| &verb.name).collect()), object.repeat(verbs[0].arity))
    });
    format!(r"(({})\n)+{}", steps.collect::<Vec<_>>().join("|"), escape(END))
}

fn classes(schema: &Schema) -> impl Iterator<Item = &String> {
    schema.rooms.iter().chain(&schema.objects)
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
    /// no end if the sample was cut off.
    pub fn read(sample: Sample, schema: &Schema, embedder: Option<&dyn Embedder>) -> Result<(Self, Vec<Move>)> {
        let (mut actions, mut notes) = (Vec::new(), Vec::new());
        let mut text = sample.text.as_str();
        if !sample.finished {
            notes.push(format!("cut off after {} tokens; its whole lines are kept", sample.tokens));
            text = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
        }
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match Action::parse(line, &schema.verbs) {
                Ok(action) => actions.push(action),
                Err(ParseError::Verb(error)) => notes.push(format!("dropped `{line}`: {error}")),
                Err(error) => {
                    notes.push(format!("dropped the plan at `{line}`: {error}"));
                    actions.clear();
                    break;
                }
            }
        }
        for object in actions.iter_mut().flat_map(|action| &mut action.args) {
            if !classes(schema).any(|class| *class == object.class) {
                let embedder = embedder.context("sampling without a grammar needs an embedder to repair names")?;
                let class = most_similar(&object.class, schema, embedder)?;
                notes.push(format!("read <{}> as <{class}>", object.class));
                object.class = class;
            }
        }
        renumber(&mut actions);
        let (steps, ends) = (actions.iter().map(Action::to_string).collect(), sample.finished && !actions.is_empty());
        Ok((
            Self { sample, steps, notes },
            actions.into_iter().map(Move::Act).chain(ends.then_some(Move::End)).collect(),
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
        object.number = 1 + labels.iter().take_while(|&&label| label != object.number).count() as u32;
    }
}

fn most_similar(name: &str, schema: &Schema, embedder: &dyn Embedder) -> Result<String> {
    // Only the start of a runaway name is compared, as an embedder takes no more than a paragraph.
    let words = |name: &str| name.chars().take(100).collect::<String>().replace('_', " ");
    let wanted = embedder.embed(&[words(name)])?.concat();
    let vectors = embedder.embed(&classes(schema).map(|class| words(class)).collect::<Vec<_>>())?;
    let similarities = vectors.iter().map(|vector| vector.iter().zip(&wanted).map(|(a, b)| a * b).sum::<f32>());
    let (class, _) =
        classes(schema).zip(similarities).max_by(|a, b| a.1.total_cmp(&b.1)).context("the house is empty")?;
    Ok(class.clone())
}
