//! From the model's names for things to the house's. BERT alone finds a `tap` nearest to a `fork`, so the model is asked
//! for other names, and those are compared too.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::fact::Thing;
use super::language::Line;
use crate::lm::Sampling;
use crate::planner::brief::Brief;
use crate::planner::english::words;
use crate::planner::similar::rank;
use crate::planner::{Agent, Lever};

/// A class less similar than this to a name is another kind of thing.
const LEAST_SIMILARITY: f32 = 0.55;

/// What a similarity loses if it is to another name for the thing.
const DETOUR: f32 = 0.2;

/// What it gains if both end in the same word, as `counter` and `kitchen counter` do.
const KINSHIP: f32 = 0.15;

/// The model is asked about this many names, the most frequent first. Others count only if they share a word with a class.
const QUESTIONS: usize = 4;

const RUNNERS_UP: usize = 3;

pub struct Names {
    rooms: Vec<String>,
    /// For each name, the classes that it may stand for, the likeliest first.
    classes: HashMap<String, Vec<String>>,
}

impl Names {
    pub fn new(lines: &[&Line], brief: &Brief, agent: &mut Agent) -> Result<Self> {
        let (schema, mut questions) = (agent.schema().clone(), 0);
        let classes = schema
            .classes()
            .map(|class| (words(class), vec![class.clone()]))
            .collect();
        let mut names = Self {
            rooms: schema.rooms.clone(),
            classes,
        };
        let used = lines.iter().flat_map(|line| line.names());
        let counts = used
            .map(|name| names.split(name).2)
            .filter(|name| !names.classes.contains_key(*name))
            .counts();
        for (name, _) in counts
            .into_iter()
            .sorted_by_key(|&(name, count)| (Reverse(count), name))
        {
            let near = rank(brief.tools.embedder()?, name, schema.classes(), |class| {
                words(class)
            })?;
            // `car keys` are `keys`. `bread` may be `food bread`, but `paper` need not be `toilet paper`.
            let akin = near
                .iter()
                .map(|&(class, _)| class.clone())
                .filter(|class| is_akin(class, name));
            let mut classes = akin.collect_vec();
            if questions < QUESTIONS
                && brief.settings.uses(Lever::Names)
                && classes
                    .first()
                    .is_none_or(|class| !name.contains(&words(class)))
            {
                questions += 1;
                // Whoever is greeted is a person, whatever the house calls them.
                let is_greeted = lines
                    .iter()
                    .any(|line| line.subject == name && line.said.starts_with("greet"));
                let people = near
                    .iter()
                    .map(|&(class, _)| class)
                    .filter(|class| agent.affords("Greet", 0, class));
                let people = people.filter(|_| is_greeted).cloned().collect_vec();
                classes = if people.is_empty() {
                    ask(name, near, brief, agent)?
                } else {
                    people
                };
            } else if classes.is_empty() {
                continue;
            }
            names.classes.insert(name.into(), classes);
        }
        Ok(names)
    }

    /// `another kitchen light` as 2, the kitchen and `light`. A `kitchen counter` may be a class of its own.
    fn split<'a>(&self, name: &'a str) -> (usize, Option<&String>, &'a str) {
        let (nth, name) = name
            .strip_prefix("another ")
            .map_or((1, name), |name| (2, name));
        let in_room = |room: &'_ String| name.strip_prefix(&words(room))?.strip_prefix(' ');
        match self
            .rooms
            .iter()
            .find_map(|room| Some((room, in_room(room)?)))
        {
            Some((room, rest)) if !self.classes.contains_key(name) => (nth, Some(room), rest),
            // A `fridge door` is no room's.
            _ => (
                nth,
                None,
                name.strip_suffix(" door")
                    .filter(|own| self.classes.contains_key(*own))
                    .unwrap_or(name),
            ),
        }
    }

    pub fn thing(&self, name: &str, suits: impl Fn(&str) -> bool) -> Option<Thing> {
        let (nth, room, name) = self.split(name);
        let class = self.classes.get(name)?.iter().find(|class| suits(class))?;
        Some(Thing {
            class: class.clone(),
            room: room.cloned(),
            nth,
        })
    }

    /// The next likeliest classes for the names that were taken to mean `class`.
    pub fn runners_up(&self, class: &str) -> impl Iterator<Item = &String> {
        let meanings = self
            .classes
            .values()
            .filter(|classes| classes.first().is_some_and(|first| first == class));
        meanings
            .max_by_key(|classes| (classes.len(), *classes))
            .into_iter()
            .flat_map(|classes| classes.iter().skip(1).take(RUNNERS_UP))
    }

    /// Whether the model has found nothing of that name in the house.
    pub fn is_absent(&self, name: &str) -> bool {
        self.classes
            .get(self.split(name).2)
            .is_some_and(Vec::is_empty)
    }
}

/// The last word before any `for` or `of`, without the `s` of a plural.
pub fn head(name: &str) -> &str {
    name.split(' ')
        .take_while(|word| !["for", "of"].contains(word))
        .last()
        .unwrap_or(name)
        .trim_end_matches('s')
}

fn is_akin(class: &str, name: &str) -> bool {
    head(&words(class)) == head(name)
}

/// The classes that are near the name or another that the model has for it, the nearest first.
fn ask(
    name: &str,
    mut near: Vec<(&String, f32)>,
    brief: &Brief,
    agent: &mut Agent,
) -> Result<Vec<String>> {
    let other = "( [a-z]{1,16}){1,2}";
    let sampling = Sampling {
        grammar: Some(format!(r"{other}(,{other}[,\n]|\n)")),
        max_tokens: 12,
        ..Sampling::default()
    };
    let others = brief
        .greedy(agent, "names", json!({ "name": name }), sampling)?
        .text;
    let classes = near.iter().map(|&(class, _)| class).collect_vec();
    // A `recipe book` is a `book`.
    let others = others
        .split(',')
        .map(str::trim)
        .flat_map(|other| [other, other.rsplit(' ').next().unwrap_or(other)]);
    for other in others.filter(|other| !other.is_empty()).unique() {
        let ranked = rank(
            brief.tools.embedder()?,
            other,
            classes.iter().copied(),
            |class| words(class),
        )?;
        near.extend(
            ranked
                .into_iter()
                .map(|(class, similarity)| (class, similarity - DETOUR)),
        );
    }
    near.iter_mut()
        .filter(|(class, _)| is_akin(class, name))
        .for_each(|(_, similarity)| *similarity += KINSHIP);
    near.retain(|&(_, similarity)| similarity >= LEAST_SIMILARITY);
    Ok(near
        .into_iter()
        .sorted_by(|a, b| b.1.total_cmp(&a.1))
        .map(|(class, _)| class)
        .unique()
        .cloned()
        .collect())
}
