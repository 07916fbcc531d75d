//! Asking the model what should be true at the end, and telling whether the house can serve the task.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::fact::Outcome;
use super::language::{Form, Line};
use super::names::Names;
use super::task::Wording;
use super::verbs;
use super::vote::{self, Votes};
use crate::lm::Sampling;
use crate::planner::brief::Brief;
use crate::planner::{Agent, Lever};

/// The outcomes with their votes, or `None` if the house lacks what the task is about.
pub fn propose(brief: &Brief, task: &Wording, agent: &mut Agent) -> Result<(Names, Option<Votes>)> {
    let lists = sample(brief, agent)?;
    let names = Names::new(&lists.iter().flatten().collect_vec(), brief, agent)?;
    let outcomes: Vec<_> = lists
        .iter()
        .map(|lines| verbs::outcomes(lines, &names, task, brief, agent))
        .try_collect()?;
    let votes = vote::count(&outcomes, task);

    let firsts = lists
        .iter()
        .filter_map(|lines| lines.iter().find(|line| line.names().next().is_some()));
    let Some((count, first)) = commonest(firsts, |line| &line.subject) else {
        return Ok((names, Some(votes)));
    };
    let subject = Some(&first.subject).filter(|name| votes.is_empty() || task.names(name));
    let places = lists
        .iter()
        .filter_map(|lines| lines.iter().find_map(|line| Some(&line.place.as_ref()?.1)));
    let place = commonest(places, |name| name)
        .filter(|(count, name)| 3 * count >= lists.len() && task.leads_to(name));
    if let Some(absent) = subject
        .into_iter()
        .chain(place.map(|(_, name)| name))
        .find(|name| names.is_absent(name))
    {
        agent.note(format!("this house has no {absent}"));
        // Another part of the task may still be done. Picking up what has nowhere to go is none.
        let is_part = |(outcome, count): &(Outcome, usize)| {
            let is_named = outcome.things.iter().all(|thing| task.names(&thing.class));
            is_named && outcome.verb != "Grab" && 3 * count >= lists.len()
        };
        let parts = votes.into_iter().filter(is_part).collect_vec();
        return Ok((names, Some(parts).filter(|parts| !parts.is_empty())));
    }
    if !votes.is_empty() {
        return Ok((names, Some(votes)));
    }
    // No verb does what the task asks, as in feeding the cat, but the agent can go there.
    let walk = agent
        .schema()
        .verbs
        .iter()
        .filter(|verb| verb.name == "Walk");
    let visits = walk
        .filter_map(|verb| Some((verbs::outcome(verb, first, &names, agent)?, count)))
        .collect();
    Ok((names, Some(visits)))
}

/// Each sample's lines.
fn sample(brief: &Brief, agent: &mut Agent) -> Result<Vec<Vec<Line>>> {
    let (settings, mut lists) = (brief.settings, Vec::new());
    let steps = match settings.without {
        Lever::Steps => 0,
        Lever::Facts => settings.samples,
        _ => settings.samples.div_ceil(2),
    };
    for (form, streams) in [
        (Form::Steps, 0..steps),
        (Form::Facts, steps..settings.samples),
    ] {
        if !streams.is_empty() {
            let (seed, temperature, grammar) = (
                brief.task.seed,
                settings.outcome_temperature,
                Some(form.grammar()),
            );
            let sampling = Sampling {
                streams,
                seed,
                temperature,
                grammar,
                ..settings.sampling()
            };
            let samples = brief.sample(agent, form.phase(), json!({}), &sampling)?;
            lists.extend(samples.iter().map(|sample| form.read(&sample.text)));
        }
    }
    Ok(lists)
}

/// An item with the most frequent name, and how many have it.
fn commonest<T>(
    items: impl Iterator<Item = T>,
    name: impl Fn(&T) -> &String,
) -> Option<(usize, T)> {
    let items = items.sorted_by(|a, b| name(a).cmp(name(b)));
    items
        .dedup_by_with_count(|a, b| name(a) == name(b))
        .max_by_key(|&(count, _)| count)
}
