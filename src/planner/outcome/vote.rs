//! From many samples' lists of outcomes to the one that is carried out.

use std::cmp::Reverse;

use itertools::Itertools;

use super::fact::{Outcome, Thing};
use super::task::Wording;

/// An outcome needs this share of the votes of the strongest one, and more than a tenth of all.
const LEAST_SHARE: f64 = 0.2;

/// Each outcome with the number of lists that agree with it, the strongest first.
pub type Votes = Vec<(Outcome, usize)>;

pub fn count(lists: &[Vec<Outcome>], task: &Wording) -> Votes {
    let votes =
        |test: &dyn Fn(&Outcome) -> bool| lists.iter().filter(|list| list.iter().any(test)).count();
    let rank = |outcome: &Outcome| {
        // A room that the task names is kept, even if most samples leave it out.
        let rooms = outcome
            .things
            .iter()
            .flat_map(|thing| &thing.room)
            .filter(|room| task.says(room));
        Reverse((rooms.count(), votes(&|other| other == outcome)))
    };
    // The task's own number is a better guide than a sample's `another`.
    let is_extra = |thing: &Thing| thing.nth > 1 && task.count(&thing.class).is_some();
    let outcomes = lists
        .iter()
        .flatten()
        .filter(|outcome| !outcome.things.first().is_some_and(is_extra));
    let mut pooled = Votes::new();
    for outcome in outcomes
        .unique()
        .sorted_by_cached_key(|outcome| rank(outcome))
    {
        if pooled.iter().all(|(other, _)| !other.agrees(outcome)) {
            pooled.push((outcome.clone(), votes(&|other| other.agrees(outcome))));
        }
    }
    // With no reason for another place, a model picks things up or puts them on the table. So those count half.
    let is_named = |thing: &Thing| task.leads_to(&thing.class);
    let has_reason =
        |outcome: &Outcome| outcome.verb != "Grab" && outcome.things.iter().skip(1).all(is_named);
    pooled.sort_by_key(|(outcome, count)| Reverse(count * if has_reason(outcome) { 2 } else { 1 }));
    pooled
}

/// The indices of the outcomes that enough lists agree on, in an order that can be carried out.
pub fn choose(votes: &[(Outcome, usize)], samples: usize) -> Vec<usize> {
    let mut chosen: Vec<usize> = Vec::new();
    for (index, (outcome, count)) in votes.iter().enumerate() {
        let agreed = index == 0
            || *count >= samples.min(2)
                && 10 * count > samples
                && *count as f64 >= LEAST_SHARE * votes[0].1 as f64;
        if agreed && chosen.iter().all(|&other| !votes[other].0.clashes(outcome)) {
            chosen.push(index);
        }
    }
    chosen.sort_by_key(|&index| votes[index].0.order());
    chosen
}
