//! What one task leaves for the next, so that "put them back" has a meaning.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::examples::Example;
use super::phrase::{Count, Phrase};
use crate::domain::{Fact, Knowledge, ThingId};

/// A prompt that only grows stays in the cache, so earlier tasks are dropped seldom, and then all but the last.
const MAX_EXCHANGES: usize = 12;

/// It holds for one world, since it names that world's things.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The earlier tasks, each with the program that it was read as.
    pub(super) exchanges: Vec<Example>,
    /// The things that each phrase of the last task and of this one came to stand for, the latest last.
    mentions: Vec<Vec<ThingId>>,
    /// How many of those belong to the last task.
    earlier_mentions: usize,
    /// Where each thing was before the last task that moved it.
    pub(super) origins: BTreeMap<ThingId, Fact>,
}

impl Memory {
    pub(super) fn begin(&mut self, exchange: Example) {
        if self.exchanges.len() == MAX_EXCHANGES {
            self.exchanges.drain(..MAX_EXCHANGES - 1);
        }
        self.exchanges.push(exchange);
        // A task that named nothing, such as one that was declined, leaves "it" as it was.
        if self.mentions.len() > self.earlier_mentions {
            self.mentions.drain(..self.earlier_mentions);
        }
        self.earlier_mentions = self.mentions.len();
    }

    pub(super) fn mention(&mut self, things: &[ThingId]) {
        if !things.is_empty() {
            self.mentions.push(things.into());
        }
    }

    pub(super) fn was_mentioned(&self, thing: ThingId) -> bool {
        self.mentions.iter().flatten().any(|&other| other == thing)
    }

    /// The things that fit a phrase, from the latest mention that has any. A plural gathers all the mentions of that task.
    pub(super) fn recall(&self, phrase: &Phrase, knowledge: &Knowledge) -> Vec<ThingId> {
        let fitting = |mentions: &[Vec<ThingId>]| {
            let things = mentions.iter().flatten().copied().unique();
            let mut things = things
                .filter(|&thing| phrase.fits(thing, knowledge))
                .collect_vec();
            // "Them" is the cups, and not the table that they were put on.
            if things.iter().any(|&thing| knowledge[thing].can_hide) {
                things.retain(|&thing| knowledge[thing].can_hide);
            }
            Some(things).filter(|things| !things.is_empty())
        };
        let recalled = if phrase.count == Count::Plural {
            let (earlier, present) = self.mentions.split_at(self.earlier_mentions);
            fitting(present).or_else(|| fitting(earlier))
        } else {
            self.mentions.chunks(1).rev().find_map(fitting)
        };
        recalled.unwrap_or_default()
    }
}
