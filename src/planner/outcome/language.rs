//! Outcomes in short English, such as `cup: on the kitchen table`: their grammar, and the reading of them.
//!
//! The grammar fixes the shape of a line, but not its words. Held to the house's names, a model that wants the
//! `key rack` gets the `keyboard`; held to the action table's, one that wants `wiped` gets `worn`.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use super::fact::{Outcome, Thing};
use super::names::Names;
use crate::lm::Embedder;
use crate::planner::similar::rank;
use crate::planner::{Agent, END};
use crate::world::{Schema, Verb};

/// The most outcomes in one sample.
const MOST: usize = 5;

/// Words less similar than this to every outcome's say something that no verb brings about.
const LEAST_SIMILARITY: f32 = 0.65;

/// A line of a sample: a verb's outcome, with the model's own names.
pub struct Line<'a> {
    pub verb: &'a Verb,
    pub names: Vec<&'a str>,
}

pub fn grammar() -> String {
    let word = "[A-Za-z]{1,16}";
    format!(r"({word}( {word}){{0,2}}:( {word}){{1,6}}\n){{1,{MOST}}}{}", regex_syntax::escape(END))
}

/// Those of a sample's whole lines that some verb can bring about. `text` is in lower case.
pub fn lines<'a>(text: &'a str, schema: &'a Schema, embedder: &dyn Embedder) -> Result<Vec<Line<'a>>> {
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(": "));
    lines.filter_map(|(subject, said)| line(subject, said, schema, embedder).transpose()).collect()
}

fn line<'a>(subject: &'a str, said: &'a str, schema: &'a Schema, embedder: &dyn Embedder) -> Result<Option<Line<'a>>> {
    let wordings =
        schema.verbs.iter().filter_map(|verb| Some((verb, verb.effect.as_ref()?.english.split_once(": ")?.1)));
    let (placings, others): (Vec<_>, Vec<_>) = wordings.partition(|(verb, _)| verb.arity == 2);
    // In `hung on the hook`, the words before the place change nothing.
    let placed = placings.into_iter().find_map(|(verb, wording)| {
        let (before, target) = said.split_once(wording.strip_suffix("{}")?)?;
        (before.is_empty() || before.ends_with(' ')).then(|| Line { verb, names: vec![subject, target] })
    });
    if placed.is_some() {
        return Ok(placed);
    }
    // A model may name the step for its outcome, or a step with the same outcome: `you wipe it` for `clean`.
    let first_with = |wording| others.iter().find(|(_, other)| *other == wording).map(|&(verb, _)| verb);
    let phrases = others.iter().flat_map(|&(verb, wording)| [(wording, wording), (verb.english.as_str(), wording)]);
    let nearest = rank(embedder, &core(said), phrases, |(phrase, _)| core(phrase))?.into_iter().next();
    let verb = nearest
        .filter(|&(_, similarity)| similarity >= LEAST_SIMILARITY)
        .and_then(|((_, wording), _)| first_with(wording));
    Ok(verb.map(|verb| Line { verb, names: vec![subject; verb.arity] }))
}

/// Without the words that would make all phrases alike.
fn core(phrase: &str) -> String {
    phrase.split(' ').filter(|word| !["{}", "you", "your", "it", "them", "is", "are"].contains(word)).join(" ")
}

/// The lines whose names stand for things that their verbs can take.
pub fn outcomes(lines: &[Line], names: &Names, agent: &Agent) -> Vec<Outcome> {
    let outcome = |Line { verb, names: own }: &Line| {
        let thing = |(at, name): (usize, &&str)| names.thing(name, |class| agent.affords(&verb.name, at, class));
        let things: Vec<Thing> = own.iter().enumerate().map(thing).collect::<Option<_>>()?;
        let apart = things.iter().map(|thing| &thing.class).all_unique();
        Some(Outcome { verb: verb.name.clone(), things, effect: verb.effect.clone().filter(|_| apart)? })
    };
    let (mut outcomes, mut counts) = (lines.iter().filter_map(outcome).collect_vec(), HashMap::new());
    for thing in outcomes.iter_mut().flat_map(|outcome| &mut outcome.things).filter(|thing| thing.nth > 1) {
        thing.nth = *counts.entry(thing.class.clone()).and_modify(|count| *count += 1).or_insert(2);
    }
    outcomes
}
