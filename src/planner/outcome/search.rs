//! Where to look next for a thing that has not been seen.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::phrase::Phrase;
use crate::domain::{Knowledge, Lookout, ThingId};
use crate::planner::brief::Brief;
use crate::planner::english::words;
use crate::planner::{Agent, Lever, Solving};

/// A room takes one step to look into. A container takes three, as it is also opened and closed.
const CONTAINER_STEPS: f64 = 3.0;

/// How far a search goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Into rooms, for a better thing than one that would do.
    Rooms,
    /// Anywhere, in the order that the model finds likely, since the search ends at the first find.
    Likeliest,
    /// Everywhere, the nearest place first.
    Everywhere,
}

pub struct Searcher<'a> {
    brief: Option<Brief<'a>>,
    opens_containers: bool,
    /// Each place is tried once, whether or not it could be looked into.
    tried: BTreeSet<ThingId>,
    /// The log-probability that a noun's thing is at a kind of place.
    logprobs: HashMap<(String, String), f64>,
}

impl<'a> Searcher<'a> {
    pub fn new(brief: Option<Brief<'a>>, solving: Solving) -> Self {
        Self {
            brief: brief.filter(|_| solving.uses(Lever::Places)),
            opens_containers: solving.uses(Lever::Search),
            tried: BTreeSet::new(),
            logprobs: HashMap::new(),
        }
    }

    pub fn next(
        &mut self,
        phrase: &Phrase,
        depth: Depth,
        agent: &mut Agent,
    ) -> Result<Option<Lookout>> {
        let knowledge = agent.knowledge()?;
        let mut lookouts = self.lookouts(phrase, depth, &knowledge);
        if lookouts.is_empty() {
            // The place itself may have to be found, or else another of its kind, unless "all" has emptied it.
            let Some(place) = phrase
                .place()
                .filter(|_| phrase.things(&knowledge).is_empty())
            else {
                return Ok(None);
            };
            let is_known = !place.things(&knowledge).is_empty();
            if is_known && depth == Depth::Everywhere {
                return Ok(None);
            }
            return self.next(
                place,
                if is_known {
                    Depth::Rooms
                } else {
                    Depth::Likeliest
                },
                agent,
            );
        }
        lookouts
            .sort_by_key(|lookout| (knowledge[lookout.place].acquaintance, lookout.is_container));
        if depth == Depth::Likeliest {
            self.rank(&mut lookouts, &phrase.noun, &knowledge, agent)?;
        }
        self.tried.insert(lookouts[0].place);
        Ok(Some(lookouts[0].clone()))
    }

    /// The places where a thing that fits may still be.
    fn lookouts<'k>(
        &self,
        phrase: &Phrase,
        depth: Depth,
        knowledge: &'k Knowledge,
    ) -> Vec<&'k Lookout> {
        let is_sought =
            |&thing: &ThingId| knowledge.is_supposed(thing) && phrase.is_of_kind(thing, knowledge);
        let sought = knowledge.ids().filter(is_sought).collect_vec();
        let can_hide =
            self.opens_containers && sought.iter().any(|&thing| knowledge[thing].can_hide);
        let opens = can_hide && depth != Depth::Rooms && !phrase.is_anything();
        let may_hold_it = |lookout: &&Lookout| {
            let is_named = phrase
                .place()
                .is_some_and(|place| place.fits(lookout.place, knowledge));
            let is_worth_opening = opens && !lookout.is_in_use;
            let is_in_the_place = |place: &Phrase| {
                phrase.is_at(place, lookout.place, knowledge) && !knowledge[lookout.place].can_hide
            };
            is_named
                || (!lookout.is_container || is_worth_opening)
                    && phrase.place().is_none_or(is_in_the_place)
        };
        let untried = knowledge
            .lookouts
            .iter()
            .filter(|lookout| !self.tried.contains(&lookout.place));
        untried
            .filter(|_| !sought.is_empty())
            .filter(may_hold_it)
            .collect()
    }

    /// Sorts places by the chance of a find for each step that it takes to look there.
    fn rank(
        &mut self,
        lookouts: &mut [&Lookout],
        noun: &str,
        knowledge: &Knowledge,
        agent: &mut Agent,
    ) -> Result<()> {
        let key = |lookout: &Lookout| (noun.to_owned(), knowledge[lookout.place].kind.clone());
        let keys = lookouts
            .iter()
            .map(|lookout| key(lookout))
            .unique()
            .collect_vec();
        let Some(brief) = self.brief.as_ref().filter(|_| keys.len() > 1) else {
            return Ok(());
        };
        let new = keys
            .into_iter()
            .filter(|key| !self.logprobs.contains_key(key))
            .collect_vec();
        if !new.is_empty() {
            let choices = new
                .iter()
                .map(|(_, place)| format!(" {}", words(place)))
                .collect_vec();
            let logprobs = brief.score(agent, "whereabouts", json!({ "noun": noun }), &choices)?;
            self.logprobs.extend(new.into_iter().zip(logprobs));
        }
        let promise = |lookout: &Lookout| {
            let steps = if lookout.is_container {
                CONTAINER_STEPS
            } else {
                1.0
            };
            self.logprobs[&key(lookout)] - steps.ln()
        };
        lookouts.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        Ok(())
    }
}
