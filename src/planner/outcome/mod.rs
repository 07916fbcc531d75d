//! `outcome-tree`. A small model knows what should be true once a task is done much better than how to get there.
//! So it is asked only that, and where things are. The action table supplies the steps.

mod errand;
mod fact;
mod goals;
mod language;
mod names;
mod propose;
mod task;
mod verbs;
mod vote;

use std::collections::VecDeque;

use anyhow::Result;
use itertools::chain;

use super::brief::Brief;
use super::{Agent, Child, Ending, Event, Planner};
use errand::{Effort, Errand, Memory, Stop};
use fact::Outcome;
pub use goals::GoalPlanner;
use task::{ALL, Wording};

/// How many of the other outcomes are tried, one by one, while nothing has been achieved.
const RESERVES: usize = 3;

/// An outcome as the ways to try it, the best first.
type Ways = Vec<(Outcome, Effort)>;

pub struct OutcomePlanner<'a> {
    brief: Brief<'a>,
    task: Wording,
    memory: Memory,
    agenda: VecDeque<Ways>,
    reserves: VecDeque<Ways>,
    achieved: bool,
    /// How the episode ends if there is nothing more to try.
    ending: Ending,
}

impl<'a> OutcomePlanner<'a> {
    /// Samples lists of outcomes, and puts those that enough of them agree on in an order that can be carried out.
    pub fn sample(brief: Brief<'a>, agent: &mut Agent) -> Result<Self> {
        let task = Wording::new(&brief.task.name);
        let (names, votes) = propose::propose(&brief, &task, agent)?;
        let ending = if votes.is_some() {
            Ending::OutOfPlans
        } else {
            Ending::Refused
        };
        let (votes, samples) = (votes.unwrap_or_default(), brief.settings.samples);
        let chosen = vote::choose(&votes, samples);
        let ways = |index: usize| {
            let (outcome, count) = votes[index].clone();
            if 2 * count < votes[0].1 {
                return vec![(outcome, Effort::GiveUp)];
            }
            // If every monitor is clean, the screen that is meant may be the computer.
            let others = outcome
                .things
                .iter()
                .take(1)
                .flat_map(|thing| names.runners_up(&thing.class))
                .map(|class| {
                    let mut other = outcome.clone();
                    other.things[0].class.clone_from(class);
                    (other, Effort::GiveUp)
                });
            chain!(
                [(outcome.clone(), Effort::Thorough)],
                others,
                [(outcome.clone(), Effort::Anyway)]
            )
            .collect()
        };
        // A fridge that should be closed, and is, is not opened for want of something to do.
        let is_reserve = |index: &usize| {
            let (outcome, count) = &votes[*index];
            *count > 1
                && !chosen.contains(index)
                && !chosen.iter().any(|&other| votes[other].0.opposes(outcome))
        };
        let reserves = (0..votes.len())
            .filter(is_reserve)
            .take(RESERVES)
            .map(ways)
            .collect();
        let agenda = chosen.iter().copied().map(ways).collect();
        if !votes.is_empty() {
            let child = |&(ref outcome, plans): &(Outcome, usize)| Child {
                action: outcome.to_string(),
                plans,
                probability: plans as f64 / samples as f64,
            };
            agent.record(Event::Outcomes {
                outcomes: votes.iter().map(child).collect(),
                chosen,
            });
        }
        Ok(Self {
            brief,
            task,
            memory: Memory::default(),
            agenda,
            reserves,
            achieved: false,
            ending,
        })
    }

    /// How many objects the task wants an outcome for, and which of them this one is about.
    fn tally(&self, outcome: &Outcome) -> Option<(usize, usize)> {
        outcome
            .things
            .first()
            .and_then(|thing| Some((self.task.count(&thing.class)?, thing.nth)))
    }
}

impl Planner for OutcomePlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let next = self
            .agenda
            .pop_front()
            .or_else(|| self.reserves.pop_front().filter(|_| !self.achieved));
        let Some(ways) = next else {
            return Ok(Some(self.ending));
        };
        let mut notes = Vec::new();
        for (mut outcome, effort) in ways {
            let (brief, settings, tally) =
                (Some(&self.brief), self.brief.settings, self.tally(&outcome));
            match (Errand {
                brief,
                settings,
                agent,
                memory: &mut self.memory,
                effort,
            })
            .bring_about(&outcome)
            {
                Ok(()) => {
                    (self.achieved, self.ending) = (true, Ending::Finished);
                    if tally.is_some_and(|(count, nth)| nth < count) && effort != Effort::Anyway {
                        outcome.things[0].nth += 1;
                        // What leaves no trace is done to those in sight: on a search, one could be met twice.
                        let effort = if outcome.effect.order == u8::MAX {
                            Effort::GiveUp
                        } else {
                            Effort::Thorough
                        };
                        self.agenda.push_front(vec![(outcome, effort)]);
                    }
                    return Ok(None);
                }
                Err(Stop::AlreadyTrue) => {
                    notes.extend(match tally {
                        Some((ALL, 2..)) => None,
                        Some((count, nth @ 2..)) => {
                            Some(format!("found only {} of the {count}", nth - 1))
                        }
                        _ => Some(format!("{outcome} already")),
                    });
                    self.ending = Ending::Finished;
                }
                Err(Stop::Impossible(reason)) => {
                    notes.push(format!("gave up \"{outcome}\": {reason}"))
                }
                Err(Stop::OutOfCorrections) => return Ok(Some(Ending::OutOfCorrections)),
                Err(Stop::Error(error)) => return Err(error),
            }
        }
        notes.into_iter().take(1).for_each(|note| agent.note(note));
        Ok(None)
    }
}
