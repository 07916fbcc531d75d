//! From many samples' lists of outcomes to the one that is carried out.

use std::cmp::Reverse;

use itertools::Itertools;

use super::fact::{Outcome, Thing};
use super::names::head;
use crate::planner::english::words;
use crate::text::slug;

/// An outcome needs this share of the votes of the strongest one, and more than a tenth of all.
const LEAST_SHARE: f64 = 0.2;

const NUMBERS: [(&str, usize); 5] = [("both", 2), ("two", 2), ("three", 3), ("four", 4), ("five", 5)];

/// Each outcome with the number of lists that agree with it, the strongest first.
pub fn count(lists: &[Vec<Outcome>], task: &str) -> Vec<(Outcome, usize)> {
    let lists =
        lists.iter().map(|list| list.iter().flat_map(|outcome| counted(outcome, task)).collect_vec()).collect_vec();
    let votes = |test: &dyn Fn(&Outcome) -> bool| lists.iter().filter(|list| list.iter().any(test)).count();
    let rank = |outcome: &Outcome| {
        // A room that the task names is kept, even if most samples leave it out.
        let rooms = outcome.things.iter().flat_map(|thing| &thing.room).filter(|room| slug(task).contains(&slug(room)));
        Reverse((rooms.count(), votes(&|other| other == outcome)))
    };
    let mut pooled: Vec<(Outcome, usize)> = Vec::new();
    for outcome in lists.iter().flatten().unique().sorted_by_cached_key(|outcome| rank(outcome)) {
        if pooled.iter().all(|(other, _)| !other.agrees(outcome)) {
            pooled.push((outcome.clone(), votes(&|other| other.agrees(outcome))));
        }
    }
    // With no reason for another place, a model picks things up or puts them on the table. So those count half.
    let is_named = |thing: &Thing| slug(task).contains(head(&words(&thing.class)));
    let has_reason = |outcome: &Outcome| outcome.verb != "Grab" && outcome.things.iter().skip(1).all(is_named);
    pooled.sort_by_key(|(outcome, count)| Reverse(count * if has_reason(outcome) { 2 } else { 1 }));
    pooled
}

/// The outcome once for each object, if the task says how many: small models seldom count.
fn counted(outcome: &Outcome, task: &str) -> Vec<Outcome> {
    let (task, subject) = (slug(task), outcome.things.first().map(|thing| words(&thing.class)));
    let task = task.split('_').collect_vec();
    let count = task.iter().enumerate().find_map(|(at, word)| {
        let count = NUMBERS.iter().find(|(name, count)| name == word || count.to_string() == *word)?.1;
        // An adjective may stand between the number and its noun.
        task[at + 1..].iter().take(2).any(|word| subject.as_deref().map(head) == Some(head(word))).then_some(count)
    });
    let nth = |nth| {
        let mut outcome = outcome.clone();
        outcome.things[0].nth = nth;
        outcome
    };
    count.map_or_else(|| vec![outcome.clone()], |count| (1..=count).map(nth).collect())
}

/// The indices of the outcomes that enough lists agree on, in an order that can be carried out.
pub fn choose(votes: &[(Outcome, usize)], samples: usize) -> Vec<usize> {
    let mut chosen: Vec<usize> = Vec::new();
    for (index, (outcome, count)) in votes.iter().enumerate() {
        let agreed = index == 0
            || *count >= samples.min(2) && 10 * count > samples && *count as f64 >= LEAST_SHARE * votes[0].1 as f64;
        if agreed && chosen.iter().all(|&other| !votes[other].0.clashes(outcome)) {
            chosen.push(index);
        }
    }
    chosen.sort_by_key(|&index| votes[index].0.order());
    chosen
}
