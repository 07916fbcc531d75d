//! From what a line says to the outcome of a verb in the action table.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use super::fact::{Outcome, Thing};
use super::language::{IN, Line, preposition};
use super::names::Names;
use super::task::Wording;
use crate::planner::Agent;
use crate::planner::brief::Brief;
use crate::planner::similar::rank;
use crate::world::Verb;

/// Words less similar than this to a verb's say something else.
const LEAST_SIMILARITY: f32 = 0.65;

/// What it takes for the place in a line to be mere setting, as in `switch off the light in the hall`.
const SURE: f32 = 0.8;

/// What is true after a sample's lines, as far as some verb can bring it about.
pub fn outcomes(
    lines: &[Line],
    names: &Names,
    task: &Wording,
    brief: &Brief,
    agent: &Agent,
) -> Result<Vec<Outcome>> {
    let (mut outcomes, mut counts) = (Vec::<Outcome>::new(), HashMap::new());
    for line in lines {
        // A cupboard that is opened before something is handled was only in the way.
        if names
            .thing(&line.subject, |class| agent.affords("Grab", 0, class))
            .is_some()
        {
            outcomes.retain(|earlier| {
                earlier.verb != "Open" || !agent.affords("PutIn", 1, &earlier.things[0].class)
            });
        }
        let verbs = [
            by_words(line, brief, agent)?,
            by_place(line, names, task, agent),
        ]
        .concat();
        let Some(mut outcome) = verbs
            .into_iter()
            .find_map(|verb| outcome(verb, line, names, agent))
        else {
            continue;
        };
        for thing in outcome.things.iter_mut().filter(|thing| thing.nth > 1) {
            thing.nth = *counts
                .entry(thing.class.clone())
                .and_modify(|count| *count += 1)
                .or_insert(2);
        }
        // A later step undoes an earlier one, as putting down does picking up.
        outcomes.retain(|earlier| !earlier.clashes(&outcome) && earlier.verb != "Walk");
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// If the line's names stand for things that the verb can take.
pub fn outcome(verb: &Verb, line: &Line, names: &Names, agent: &Agent) -> Option<Outcome> {
    let thing = |(at, name)| names.thing(name, |class| agent.affords(&verb.name, at, class));
    let mut things: Vec<Thing> = line
        .names()
        .take(verb.arity)
        .enumerate()
        .map(thing)
        .collect::<Option<_>>()?;
    if let ([thing], Some((_, place))) = (&mut things[..], &line.place) {
        let room = names.thing(place, |class| {
            agent.schema().rooms.iter().any(|room| room == class)
        });
        thing.room = thing.room.take().or(room.map(|room| room.class));
    }
    let is_whole =
        things.len() == verb.arity && things.iter().map(|thing| &thing.class).all_unique();
    Some(Outcome {
        verb: verb.name.clone(),
        things,
        effect: verb.effect.clone().filter(|_| is_whole)?,
    })
}

/// The verbs that have an outcome, each with its wording: `on the {}`.
fn wordings<'a>(agent: &'a Agent) -> impl Iterator<Item = (&'a Verb, &'a str)> {
    agent
        .schema()
        .verbs
        .iter()
        .filter_map(|verb| Some((verb, verb.effect.as_ref()?.english.split_once(": ")?.1)))
}

/// The verbs without a place that the words may mean, the nearest first.
fn by_words<'a>(line: &Line, brief: &Brief, agent: &'a Agent) -> Result<Vec<&'a Verb>> {
    let (said, least) = (
        core(&line.said),
        if line.place.is_some() {
            SURE
        } else {
            LEAST_SIMILARITY
        },
    );
    if said.is_empty() {
        return Ok(Vec::new());
    }
    // Of steps with one outcome, such as washing and wiping, the table's first needs least.
    let first_with = |wording| {
        wordings(agent)
            .find(|(_, other)| *other == wording)
            .map(|(verb, _)| verb)
    };
    let phrases = wordings(agent).flat_map(|(verb, wording)| match verb.arity {
        2 => Vec::from_iter(
            line.place
                .as_ref()
                .and(verb.english.split(' ').next())
                .map(|word| (word, None)),
        ),
        _ => vec![
            (wording, first_with(wording)),
            (&verb.english, first_with(wording)),
        ],
    });
    let ranked = rank(brief.tools.embedder()?, &said, phrases, |(phrase, _)| {
        core(phrase)
    })?;
    let best = ranked.first().map_or(0.0, |&(_, similarity)| similarity);
    // The words of a verb itself mean no other: what cannot be switched off is not switched on instead.
    let least = if best > 0.99 { 0.99 } else { least };
    Ok(ranked
        .into_iter()
        .map_while(|((_, verb), similarity)| verb.filter(|_| similarity >= least))
        .collect())
}

/// The verbs that put the subject in the line's place, `poured into` before `in`.
fn by_place<'a>(line: &Line, names: &Names, task: &Wording, agent: &'a Agent) -> Vec<&'a Verb> {
    let Some((word, name)) = &line.place else {
        return Vec::new();
    };
    // A fixture that does not open, such as a counter, has things on it, unless the task says otherwise.
    let is_fixture = |thing: Thing| {
        !["Open", "Move"]
            .iter()
            .any(|verb| agent.affords(verb, 0, &thing.class))
    };
    let is_asked = IN.iter().any(|word| task.says(word));
    let word = if !is_asked && names.thing(name, |_| true).is_some_and(is_fixture) {
        "on"
    } else {
        word
    };
    let fits = |(verb, wording): (&'a Verb, &str)| {
        let words = wording.strip_suffix(" the {}")?;
        let (manner, own) = words.rsplit_once(' ').unwrap_or(("", words));
        let is_said = manner.is_empty() && preposition(own) == Some(word)
            || !manner.is_empty() && line.said.starts_with(verb.english.split(' ').next()?);
        is_said.then_some((manner.is_empty(), verb))
    };
    wordings(agent)
        .filter_map(fits)
        .sorted_by_key(|&(is_plain, _)| is_plain)
        .map(|(_, verb)| verb)
        .collect()
}

/// Without the words that would make all phrases alike.
fn core(phrase: &str) -> String {
    phrase
        .split(' ')
        .filter(|word| !["{}", "you", "your", "it", "them", "is", "are"].contains(word))
        .join(" ")
}
