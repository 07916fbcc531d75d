//! From the model's names for things to the house's. BERT finds a few that are near, and the model picks one or none:
//! by similarity alone, a car is as much a phone as a dish is a plate.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::fact::Thing;
use super::language::Line;
use crate::planner::brief::Brief;
use crate::planner::english::words;
use crate::planner::similar::rank;
use crate::planner::{Agent, Lever};

const CANDIDATES: usize = 6;

/// What similarity counts beside the model's log-probability, and the similarity that `none` is given.
const WEIGHT: f64 = 10.0;
const NONE_SIMILARITY: f32 = 0.35;
const SURE: f32 = 0.6;

/// The model is asked about this many names, the most frequent first. Others count only if they share a word with a class.
const QUESTIONS: usize = 4;

pub struct Names {
    rooms: Vec<String>,
    /// For each name, the classes that it may stand for, the likeliest first.
    classes: HashMap<String, Vec<String>>,
}

impl Names {
    /// `subjects` are the first name of each sample, whatever was said of it.
    pub fn new(lines: &[&Line], subjects: &[&str], brief: &Brief, agent: &mut Agent) -> Result<Self> {
        let (schema, mut questions) = (agent.schema().clone(), 0);
        let classes = schema.classes().map(|class| (words(class), vec![class.clone()])).collect();
        let mut names = Self { rooms: schema.rooms.clone(), classes };
        let uses = lines
            .iter()
            .flat_map(|line| line.names.iter().enumerate().map(|(at, &name)| (name, Some((&line.verb.name, at)))));
        let uses =
            uses.chain(subjects.iter().map(|&name| (name, None))).map(|(name, slot)| (names.split(name).2, slot));
        for (name, slots) in
            uses.into_group_map().into_iter().sorted_by_key(|(name, slots)| (Reverse(slots.len()), *name))
        {
            if names.classes.contains_key(name) {
                continue;
            }
            // A book that is carried is no bookshelf.
            let usual = slots.into_iter().flatten().sorted().dedup_with_count().max().map(|(_, slot)| slot);
            let suited = schema.classes().filter(|class| usual.is_none_or(|(verb, at)| agent.affords(verb, at, class)));
            let near = rank(brief.tools.embedder()?, name, suited, ToString::to_string)?;
            // `car keys` are `keys`. `bread` may be `food bread`, but `paper` need not be `toilet paper`.
            let akin = near.iter().map(|&(class, _)| class.clone()).filter(|class| head(&words(class)) == head(name));
            let mut classes = akin.collect_vec();
            if questions < QUESTIONS
                && brief.settings.uses(Lever::Names)
                && classes.first().is_none_or(|class| !name.contains(&words(class)))
            {
                questions += 1;
                classes = ask(name, &near[..CANDIDATES.min(near.len())], brief, agent)?;
            } else if classes.is_empty() {
                continue;
            }
            names.classes.insert(name.into(), classes);
        }
        Ok(names)
    }

    /// `another kitchen light` as 2, the kitchen and `light`. A `kitchen counter` may be a class of its own.
    fn split<'a>(&self, name: &'a str) -> (usize, Option<&String>, &'a str) {
        let (nth, name) = name.strip_prefix("another ").map_or((1, name), |name| (2, name));
        let in_room = |room: &'_ String| name.strip_prefix(&words(room))?.strip_prefix(' ');
        match self.rooms.iter().find_map(|room| Some((room, in_room(room)?))) {
            Some((room, rest)) if !self.classes.contains_key(name) => (nth, Some(room), rest),
            _ => (nth, None, name),
        }
    }

    pub fn thing(&self, name: &str, suits: impl Fn(&str) -> bool) -> Option<Thing> {
        let (nth, room, name) = self.split(name);
        let class = self.classes.get(name)?.iter().find(|class| suits(class))?;
        Some(Thing { class: class.clone(), room: room.cloned(), nth })
    }

    /// The next likeliest class for the names that were taken to mean `class`.
    pub fn runner_up(&self, class: &str) -> Option<&String> {
        self.classes
            .values()
            .filter(|classes| classes.first().is_some_and(|first| first == class))
            .filter_map(|classes| classes.get(1))
            .min()
    }

    /// Whether the model has found nothing of that name in the house.
    pub fn is_absent(&self, name: &str) -> bool {
        self.classes.get(self.split(name).2).is_some_and(Vec::is_empty)
    }
}

/// The last word, without the `s` of a plural.
pub fn head(name: &str) -> &str {
    name.rsplit(' ').next().unwrap_or(name).trim_end_matches('s')
}

/// Those of the `near` classes that are likelier than none, the likeliest first.
fn ask(name: &str, near: &[(&String, f32)], brief: &Brief, agent: &mut Agent) -> Result<Vec<String>> {
    let classes = near.iter().map(|(class, _)| words(class)).collect_vec();
    let choices = classes.iter().map(String::as_str).chain(["none"]).map(|choice| format!(" {choice}\n")).collect_vec();
    let logprobs = brief.score(agent, "names", json!({ "name": name, "classes": classes }), &choices)?;
    let answers = near.iter().map(|&(class, similarity)| (Some(class), similarity)).chain([(None, NONE_SIMILARITY)]);
    // However the model answers, a class this similar will do.
    let answers = answers.filter(|&(class, _)| class.is_some() || near.first().is_none_or(|&(_, best)| best < SURE));
    let scores =
        answers.zip(logprobs).map(|((class, similarity), logprob)| (class, logprob + WEIGHT * f64::from(similarity)));
    Ok(scores.sorted_by(|a, b| b.1.total_cmp(&a.1)).map_while(|(class, _)| class.cloned()).collect())
}
