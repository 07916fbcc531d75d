//! What should be true at the end, before its objects are chosen.

use std::fmt;

use itertools::Itertools;

use crate::planner::english::{fill, words};
use crate::world::Effect;

/// An object as the model names it, before one is chosen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thing {
    pub class: String,
    pub room: Option<String>,
    /// From 1; `another cup` counts up.
    pub nth: usize,
}

/// Something that should be true at the end, with the verb that brings it about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outcome {
    pub verb: String,
    pub things: Vec<Thing>,
    pub effect: Effect,
}

impl Outcome {
    pub fn order(&self) -> (u8, usize) {
        (
            self.effect.order,
            self.things.first().map_or(0, |thing| thing.nth),
        )
    }

    /// Whether the two settle the same question, such as where a cup is.
    pub fn clashes(&self, other: &Self) -> bool {
        let same_subject = self
            .things
            .first()
            .zip(other.things.first())
            .is_none_or(|(a, b)| a.may_be(b));
        self.effect.settles == other.effect.settles
            && (same_subject || !self.effect.settles.contains("{}"))
    }

    /// Whether they give a thing opposite states.
    pub fn opposes(&self, other: &Self) -> bool {
        self.clashes(other)
            && self.things.len() == 1
            && other.things.len() == 1
            && self.verb != other.verb
    }

    /// Whether they also give the same answer, if `on the sink` is as good as `in the kitchen sink`.
    pub fn agrees(&self, other: &Self) -> bool {
        let same_verb =
            self.verb == other.verb || self.things.len() == 2 && other.things.len() == 2;
        same_verb
            && self
                .things
                .iter()
                .zip(&other.things)
                .all(|(a, b)| a.may_be(b))
    }
}

impl Thing {
    /// With no room named, any may be meant.
    fn may_be(&self, other: &Self) -> bool {
        let rooms = self.room.as_ref().zip(other.room.as_ref());
        self.class == other.class && self.nth == other.nth && rooms.is_none_or(|(a, b)| a == b)
    }
}

impl fmt::Display for Thing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self
            .room
            .iter()
            .chain([&self.class])
            .map(|class| words(class))
            .join(" ");
        write!(f, "{}{name}", if self.nth == 1 { "" } else { "another " })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&fill(
            &self.effect.english,
            self.things.iter().map(Thing::to_string),
        ))
    }
}
