//! From an instruction to its likeliest reading. Nothing moves meanwhile.
//!
//! The sampled programs form the outcome tree: those that begin alike share a path, and a node weighs as much as the
//! programs below it are likely.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::check::Checker;
use super::examples::retrieve;
use super::program::{self, Clause, END, Meaning};
use super::verdict::{Status, Stop};
use crate::lm::Sampling;
use crate::planner::brief::Brief;
use crate::planner::recipe::OutcomeRecipe;
use crate::planner::{Agent, Child, Event};

/// A clause that cannot be carried out gives way only to one that is at least this likely, as a share of its weight.
const RIVAL: f64 = 1.0 / 3.0;

/// Below this probability for each of its clauses, on average, a reading is a guess.
const GUESS: f64 = 0.01;

/// A program longer than this many tokens and three for each of the task's is a model going round in circles. All
/// the other samples would have to wait for it.
const SPARE_TOKENS: usize = 64;

/// A program, and how likely the model finds it.
#[derive(Clone)]
pub struct Reading {
    pub text: String,
    pub clauses: Vec<Clause>,
    probability: f64,
    samples: usize,
}

impl Reading {
    /// A program that the user has agreed to.
    pub fn certain(text: &str, checker: &Checker) -> Result<Self> {
        Ok(Self {
            text: text.into(),
            clauses: program::parse(text, checker.words())?,
            probability: 1.0,
            samples: 1,
        })
    }

    pub fn is_guess(&self) -> bool {
        self.probability < GUESS.powi(self.clauses.len() as i32)
    }
}

/// The reading to act on, if the model wrote any program to its end.
pub(super) fn read(
    brief: &Brief,
    recipe: OutcomeRecipe,
    checker: &mut Checker,
    agent: &mut Agent,
) -> Result<Option<Reading>> {
    let mut readings = sample(brief, recipe, checker, agent)?;
    if readings.is_empty() {
        return Ok(None);
    }
    let chosen = descend(&mut readings, &brief.task.name, checker, agent)?;
    let child = |reading: &Reading| Child {
        action: reading.text.clone(),
        plans: reading.samples,
        probability: reading.probability,
    };
    agent.record(Event::Outcomes {
        outcomes: readings.iter().map(child).collect(),
        chosen: vec![chosen],
    });
    let mut reading = readings[chosen].clone();
    let wordings = readings
        .iter()
        .filter(|other| other.clauses == reading.clauses);
    reading.probability = wordings.map(|other| other.probability).sum();
    Ok(Some(reading))
}

/// The distinct programs, the likeliest first.
fn sample(
    brief: &Brief,
    recipe: OutcomeRecipe,
    checker: &Checker,
    agent: &mut Agent,
) -> Result<Vec<Reading>> {
    let sampling = recipe.draws.at(recipe.outcome_temperature);
    let task = format!(
        "{} {}",
        brief.task.name,
        brief.task.description.as_deref().unwrap_or_default()
    );
    let longest = SPARE_TOKENS + 3 * brief.tools.model.count_tokens(&task)?;
    let sampling = Sampling {
        max_tokens: sampling.max_tokens.min(longest),
        seed: brief.task.seed,
        grammar: Some(program::grammar(checker.words().domain)),
        stop: vec![END.into()],
        ..sampling
    };
    let own_examples = brief.tools.prompts.own_programs().iter();
    let own_examples = own_examples.filter(|example| !brief.holds_out(&example.task));
    let variables = json!({
        "retrieved": retrieve(&brief.task.name, own_examples),
        "earlier": agent.memory.exchanges,
    });
    let samples = brief.sample(agent, "goals", variables, &sampling)?;
    let finished = samples.into_iter().filter(|sample| sample.finished);
    let groups = finished.into_group_map_by(|sample| sample.text.trim_end().to_owned());
    let readings = groups.into_iter().filter_map(|(text, samples)| {
        // One text can be written with different tokens.
        let logprob = samples
            .iter()
            .map(|sample| sample.logprob)
            .reduce(f64::max)?;
        Some(Reading {
            clauses: program::parse(&text, checker.words()).ok()?,
            text,
            probability: logprob.exp(),
            samples: samples.len(),
        })
    });
    let likelier = |a: &Reading, b: &Reading| {
        b.probability
            .total_cmp(&a.probability)
            .then(a.text.cmp(&b.text))
    };
    Ok(readings.sorted_by(likelier).collect())
}

/// A child in the outcome tree: the readings that go on alike, the likeliest first.
struct Branch {
    readings: Vec<usize>,
    weight: f64,
}

fn branches(readings: &[Reading], below: &[usize], depth: usize) -> Vec<Branch> {
    let next = |index: usize| readings[index].clauses.get(depth);
    let mut branches: Vec<Branch> = Vec::new();
    for &index in below {
        let weight = readings[index].probability;
        match branches
            .iter_mut()
            .find(|branch| next(branch.readings[0]) == next(index))
        {
            Some(branch) => {
                branch.readings.push(index);
                branch.weight += weight;
            }
            None => branches.push(Branch {
                readings: vec![index],
                weight,
            }),
        }
    }
    branches.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    branches
}

/// Goes down the tree by the heaviest child that can be carried out, and returns the reading at the end.
fn descend(
    readings: &mut [Reading],
    task: &str,
    checker: &mut Checker,
    agent: &mut Agent,
) -> Result<usize> {
    let mut below = (0..readings.len()).collect_vec();
    let mut depth = 0;
    loop {
        let branches = branches(readings, &below, depth);
        let heaviest = &branches[0];
        if readings[heaviest.readings[0]].clauses.len() == depth {
            return Ok(heaviest.readings[0]);
        }
        let mut chosen = heaviest;
        for rival in branches
            .iter()
            .filter(|branch| branch.weight >= RIVAL * heaviest.weight)
        {
            // To end a program early is no way around a clause.
            let Some(clause) = readings[rival.readings[0]].clauses.get_mut(depth) else {
                continue;
            };
            match checker.check(clause, agent) {
                Ok(()) => chosen = rival,
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Unmet(status, _)) if gives_way(clause, status, task) => continue,
                Err(_) => {}
            }
            break;
        }
        below = chosen.readings.clone();
        depth += 1;
    }
}

/// Whether a clause that cannot be carried out may be a misreading. Another thing must not stand in for an absent one
/// that the task names, nor another deed for one that no function does.
fn gives_way(clause: &mut Clause, status: Status, task: &str) -> bool {
    if status == Status::Impossible {
        return clause.meaning != Meaning::Cannot;
    }
    let absent = clause
        .phrases_mut()
        .iter()
        .filter(|phrase| phrase.is_unknown())
        .collect_vec();
    !absent.is_empty() && !absent.iter().any(|phrase| phrase.is_said_in(task))
}
