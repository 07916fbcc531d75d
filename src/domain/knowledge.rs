//! What the agent believes.

use std::collections::BTreeSet;

use super::{Fact, Literal, ThingId};

/// The things that the agent knows of and the facts about them. What is not among the facts is taken to be false.
#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    /// A thing keeps its position as more become known.
    pub things: Vec<Thing>,
    pub facts: BTreeSet<Fact>,
    /// The places that have not been looked into.
    pub lookouts: Vec<Lookout>,
}

#[derive(Clone, Debug)]
pub struct Thing {
    pub kind: String,
    pub acquaintance: Acquaintance,
    /// Whether such a thing may be shut away in a container.
    pub can_hide: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Acquaintance {
    InSight,
    Remembered,
    /// A stand-in for whatever things of its kind have yet to be found. Its facts say only what the kind allows.
    Supposed,
}

/// A place, and what must be true for the agent to see what is there.
#[derive(Clone, Debug)]
pub struct Lookout {
    pub place: ThingId,
    pub goal: Literal,
    /// A container holds only things that [can hide](Thing::can_hide).
    pub is_container: bool,
    /// A place in use, such as a running oven, is looked into only if the task names it.
    pub is_in_use: bool,
}

impl Knowledge {
    pub fn holds(&self, literal: &Literal) -> bool {
        self.facts.contains(&literal.fact) == literal.is_positive
    }

    /// Makes a literal true.
    pub fn assume(&mut self, literal: Literal) {
        if literal.is_positive {
            self.facts.insert(literal.fact);
        } else {
            self.facts.remove(&literal.fact);
        }
    }

    /// The facts of a predicate whose arguments start with `leading`.
    pub fn facts_about<'a>(
        &'a self,
        predicate: &str,
        leading: &[ThingId],
    ) -> impl Iterator<Item = &'a Fact> + use<'a> {
        let first = Fact::new(predicate, leading);
        let from_first = self.facts.range(first.clone()..);
        from_first.take_while(move |fact| first.covers(fact))
    }

    /// All things, the supposed ones included.
    pub fn ids(&self) -> impl Iterator<Item = ThingId> + use<> {
        (0..self.things.len()).map(ThingId)
    }

    pub fn is_supposed(&self, thing: ThingId) -> bool {
        self[thing].acquaintance == Acquaintance::Supposed
    }
}

impl std::ops::Index<ThingId> for Knowledge {
    type Output = Thing;

    fn index(&self, thing: ThingId) -> &Thing {
        &self.things[thing.0]
    }
}
