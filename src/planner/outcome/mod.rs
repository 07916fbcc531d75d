//! `outcome-tree`. A small model knows what should be true once a task is done much better than how to get there.
//! So it is asked only that, and where things are. The action table supplies the steps.

mod errand;
mod fact;
mod goals;
mod language;
mod names;
mod vote;

use std::collections::VecDeque;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::brief::Brief;
use super::{Agent, Child, Ending, Event, Planner};
use crate::lm::Sampling;
use crate::text::slug;
use errand::{Effort, Errand, Memory, Stop};
use fact::Outcome;
pub use goals::GoalPlanner;
use language::Line;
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
            if index > 0 && 2 * count < samples {
                return vec![(outcome, Effort::GiveUp)];
            }
            // If every monitor is clean, the screen that is meant may be the computer.
            let other = outcome.things.first().and_then(|thing| names.runner_up(&thing.class)).map(|class| {
                let mut other = outcome.clone();
                other.things[0].class.clone_from(class);
                (other, Effort::GiveUp)
            });
            [Some((outcome.clone(), Effort::Thorough)), other, Some((outcome, Effort::Anyway))]
                .into_iter()
                .flatten()
                .collect()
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
    let (schema, embedder) = (agent.schema().clone(), brief.tools.embedder()?);
    let sampling = Sampling {
        seed: brief.task.seed,
        temperature: brief.settings.outcome_temperature,
        grammar: Some(language::grammar()),
        ..brief.settings.sampling()
    };
    let samples = brief.sample(agent, "outcomes", json!({}), &sampling)?;
    let texts = samples.iter().map(|sample| sample.text.to_lowercase()).collect_vec();
    let lists: Vec<_> = texts.iter().map(|text| language::lines(text, &schema, embedder)).try_collect()?;
    let subjects = texts.iter().filter_map(|text| Some(text.split_once(':')?.0)).collect_vec();
    let names = Names::new(&lists.iter().flatten().collect_vec(), &subjects, brief, agent)?;
    let lists = lists.iter().map(|lines| language::outcomes(lines, &names, agent)).collect_vec();
    let votes = vote::count(&lists, &brief.task.name);

    let Some((count, subject)) = subjects.into_iter().sorted().dedup_with_count().max() else {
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
    let visits = schema.verbs.iter().filter(|verb| verb.name == "Walk").map(|verb| Line { verb, names: vec![subject] });
    let visits = language::outcomes(&visits.collect_vec(), &names, agent);
    Ok((names, Some(visits.into_iter().map(|visit| (visit, count)).collect())))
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
