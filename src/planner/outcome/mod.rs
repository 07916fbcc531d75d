//! `outcome-tree`. A small model knows what should be true once a task is done much better than how to get there.
//! So it is asked only that, and where things are. The action table supplies the steps.

mod errand;
mod fact;
mod goals;
mod language;
mod names;
mod verbs;
mod vote;

use std::collections::VecDeque;

use anyhow::Result;
use itertools::{Itertools, chain};
use serde_json::json;

use super::brief::Brief;
use super::{Agent, Child, Ending, Event, Lever, Planner};
use crate::lm::Sampling;
use crate::text::slug;
use errand::{Effort, Errand, Memory, Stop};
use fact::Outcome;
pub use goals::GoalPlanner;
use language::{Form, Line};
use names::Names;

/// How many of the other outcomes are tried, one by one, while nothing has been achieved.
const RESERVES: usize = 3;

pub struct OutcomePlanner<'a> {
    brief: Brief<'a>,
    memory: Memory,
    /// Each outcome as the ways to try it, the best first.
    agenda: VecDeque<Vec<(Outcome, Effort)>>,
    reserves: VecDeque<Vec<(Outcome, Effort)>>,
    achieved: bool,
    /// How the episode ends if there is nothing more to try.
    ending: Ending,
}

impl<'a> OutcomePlanner<'a> {
    /// Samples lists of outcomes, and puts those that enough of them agree on in an order that can be carried out.
    pub fn sample(brief: Brief<'a>, agent: &mut Agent) -> Result<Self> {
        let (names, votes) = propose(&brief, agent)?;
        let ending = if votes.is_some() { Ending::OutOfPlans } else { Ending::Refused };
        let (votes, samples) = (votes.unwrap_or_default(), brief.settings.samples);
        let chosen = vote::choose(&votes, samples);
        let ways = |index: usize| {
            let (outcome, count) = votes[index].clone();
            if 2 * count < votes[0].1 {
                return vec![(outcome, Effort::GiveUp)];
            }
            // If every monitor is clean, the screen that is meant may be the computer.
            let others = outcome.things.iter().take(1).flat_map(|thing| names.runners_up(&thing.class)).map(|class| {
                let mut other = outcome.clone();
                other.things[0].class.clone_from(class);
                (other, Effort::GiveUp)
            });
            chain!([(outcome.clone(), Effort::Thorough)], others, [(outcome.clone(), Effort::Anyway)]).collect()
        };
        let reserves = (0..votes.len()).filter(|index| !chosen.contains(index)).take(RESERVES).map(ways).collect();
        let agenda = chosen.iter().copied().map(ways).collect();
        if !votes.is_empty() {
            let child = |&(ref outcome, plans): &(Outcome, usize)| Child {
                action: outcome.to_string(),
                plans,
                probability: plans as f64 / samples as f64,
            };
            agent.record(Event::Outcomes { outcomes: votes.iter().map(child).collect(), chosen });
        }
        Ok(Self { brief, memory: Memory::default(), agenda, reserves, achieved: false, ending })
    }
}

type Votes = Vec<(Outcome, usize)>;

/// The outcomes with their votes, or `None` if the house lacks what the task is about.
fn propose(brief: &Brief, agent: &mut Agent) -> Result<(Names, Option<Votes>)> {
    let (samples, mut lists) = (brief.settings.samples, Vec::new());
    let steps = match brief.settings.without {
        Lever::Steps => 0,
        Lever::Facts => samples,
        _ => samples.div_ceil(2),
    };
    for (form, streams) in [(Form::Steps, 0..steps), (Form::Facts, steps..samples)] {
        if !streams.is_empty() {
            let (seed, temperature) = (brief.task.seed, brief.settings.outcome_temperature);
            let sampling =
                Sampling { streams, seed, temperature, grammar: Some(form.grammar()), ..brief.settings.sampling() };
            lists.extend(brief.sample(agent, form.phase(), json!({}), &sampling)?.iter().map(|s| form.read(&s.text)));
        }
    }
    let names = Names::new(lists.iter().flatten().flat_map(Line::names), brief, agent)?;
    let outcomes: Vec<_> = lists.iter().map(|lines| verbs::outcomes(lines, &names, brief, agent)).try_collect()?;
    let votes = vote::count(&outcomes, &brief.task.name);

    let firsts = lists.iter().filter_map(|lines| lines.first()).sorted_by_key(|line| &line.subject);
    let firsts = firsts.dedup_by_with_count(|a, b| a.subject == b.subject);
    let Some((count, line @ Line { subject, .. })) = firsts.max_by_key(|&(count, _)| count) else {
        return Ok((names, Some(votes)));
    };
    if names.is_absent(subject) && (votes.is_empty() || slug(&brief.task.name).contains(&slug(subject))) {
        agent.note(format!("this house has no {subject}"));
        return Ok((names, None));
    }
    if !votes.is_empty() {
        return Ok((names, Some(votes)));
    }
    // No verb does what the task asks, as in feeding the cat, but the agent can go there.
    let walk = agent.schema().verbs.iter().filter(|verb| verb.name == "Walk");
    let visits = walk.filter_map(|verb| Some((verbs::outcome(verb, line, &names, agent)?, count))).collect();
    Ok((names, Some(visits)))
}

impl Planner for OutcomePlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let next = self.agenda.pop_front().or_else(|| self.reserves.pop_front().filter(|_| !self.achieved));
        let Some(ways) = next else { return Ok(Some(self.ending)) };
        let mut notes = Vec::new();
        for (outcome, effort) in ways {
            let (brief, settings) = (Some(&self.brief), self.brief.settings);
            match (Errand { brief, settings, agent, memory: &mut self.memory, effort }).bring_about(&outcome) {
                Ok(()) => {
                    (self.achieved, self.ending) = (true, Ending::Finished);
                    return Ok(None);
                }
                Err(Stop::AlreadyTrue) => {
                    notes.push(format!("{outcome} already"));
                    self.ending = Ending::Finished;
                }
                Err(Stop::Impossible(reason)) => notes.push(format!("gave up \"{outcome}\": {reason}")),
                Err(Stop::OutOfCorrections) => return Ok(Some(Ending::OutOfCorrections)),
                Err(Stop::Error(error)) => return Err(error),
            }
        }
        notes.into_iter().take(1).for_each(|note| agent.note(note));
        Ok(None)
    }
}
