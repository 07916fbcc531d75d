//! Questions and conditions. The agent goes and looks, and moves nothing.

use itertools::Itertools;

use super::errand::Executor;
use super::phrase::{Count, Phrase};
use super::program::{Question, Test};
use super::verdict::{Attempt, Status, Stop};
use crate::domain::{Domain, Knowledge, ThingId};
use crate::planner::Agent;
use crate::planner::english::words;

/// Things may lie on each other in a ring, so an answer names at most this many places.
const MAX_PLACES: usize = 4;

impl Executor<'_> {
    pub(super) fn answer(&mut self, question: &Question, agent: &mut Agent) -> Attempt<String> {
        Ok(match question {
            Question::Whether(test) => if self.test(test, agent)? {
                "Yes."
            } else {
                "No."
            }
            .into(),
            Question::HowMany(phrase) => {
                format!("{}.", self.survey(phrase, Count::All, agent)?.len())
            }
            Question::Which(phrase) => {
                let things = self.survey(phrase, Count::All, agent)?;
                inventory(&things, &agent.knowledge()?)
            }
            Question::Where(phrase) => {
                let things = self.identify(phrase, agent)?;
                agent.memory.mention(&things);
                let knowledge = agent.knowledge()?;
                let sentences = things
                    .iter()
                    .map(|&thing| whereabouts(thing, &self.actor.domain, &knowledge));
                sentences.unique().join(" ")
            }
        })
    }

    pub(super) fn test(&mut self, test: &Test, agent: &mut Agent) -> Attempt<bool> {
        let Test {
            phrase,
            state,
            is_negated,
        } = test;
        let Some(state) = state else {
            let wanted = if let Count::Exactly(count) = phrase.count {
                count
            } else {
                1
            };
            let is_there = self.survey(phrase, Count::Exactly(wanted), agent)?.len() == wanted;
            return Ok(is_there != *is_negated);
        };
        let things = self.identify(phrase, agent)?;
        agent.memory.mention(&things);
        let knowledge = agent.knowledge()?;
        let holds = things
            .iter()
            .all(|&thing| knowledge.holds(&state.about(&[thing])));
        Ok(holds != *is_negated)
    }

    /// Looks for `count` things that fit. If there are fewer it returns none, which is no failure here.
    fn survey(
        &mut self,
        phrase: &Phrase,
        count: Count,
        agent: &mut Agent,
    ) -> Attempt<Vec<ThingId>> {
        let counted = Phrase {
            count,
            ..phrase.clone()
        };
        let placed = std::mem::take(&mut self.placed);
        let things = self.identify(&counted, agent);
        self.placed = placed;
        match things {
            Err(Stop::Unmet(Status::Absent, _)) => Ok(Vec::new()),
            things => things.inspect(|things| agent.memory.mention(things)),
        }
    }
}

/// `The milk is in the fridge in the kitchen.`
fn whereabouts(thing: ThingId, domain: &Domain, knowledge: &Knowledge) -> String {
    let name = |thing: ThingId| words(&knowledge[thing].kind);
    let first = domain.location(thing, knowledge);
    let places = std::iter::successors(first, |(_, fact)| domain.location(fact.args[1], knowledge));
    let mut places = places
        .take(MAX_PLACES)
        .map(|(preposition, fact)| format!("{preposition} the {}", name(fact.args[1])));
    let places = if first.is_some() {
        places.join(" ")
    } else {
        "here with me".into()
    };
    format!("The {} is {places}.", name(thing))
}

/// `Found: egg (2), milk.`
fn inventory(things: &[ThingId], knowledge: &Knowledge) -> String {
    if things.is_empty() {
        return "Nothing.".into();
    }
    let kinds = things
        .iter()
        .map(|&thing| words(&knowledge[thing].kind))
        .sorted();
    let entry = |(count, kind)| {
        if count == 1 {
            kind
        } else {
            format!("{kind} ({count})")
        }
    };
    format!("Found: {}.", kinds.dedup_with_count().map(entry).join(", "))
}
