//! One method on one entry of a suite: running it, and its record.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::suite::Entry;
use crate::lm::{Bert, Engine, LanguageModel, Tokens};
use crate::planner::{Agent, Ending, Event, Planner, Prompts, Settings, Tools, TreePlanner};
use crate::world::Environment;
use crate::world::virtualhome::Household;

/// How episodes are played.
#[derive(Clone, Copy)]
pub enum Method<'a> {
    /// The entry's own program, with no model.
    Gold,
    Tree(&'a Planning<'a>),
}

/// What the methods that use a model share.
pub struct Planning<'a> {
    pub engine: &'a Engine,
    /// As the user gave it, for the record.
    pub model_name: &'a str,
    pub prompts: &'a Prompts,
    pub embedder: Option<&'a Bert>,
    pub settings: Settings,
    pub seed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub id: String,
    pub repeat: usize,
    pub task: String,
    pub house: String,
    /// `None` if the episode ended in an `error`.
    pub ending: Option<Ending>,
    pub error: Option<String>,
    pub exec: bool,
    pub sr: bool,
    pub sr_lenient: bool,
    pub gcr: f64,
    pub corrections: usize,
    pub steps: usize,
    pub tokens: Tokens,
    /// Without the time that shared passes spent on other episodes.
    pub seconds: f64,
    pub events: Vec<Event>,
}

impl Method<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gold => "gold",
            Self::Tree(_) => "tree",
        }
    }

    /// Whatever goes wrong in the method becomes part of the record; only an entry that cannot start is an error.
    pub fn play(self, entry: &Entry, repeat: usize) -> Result<Episode> {
        let (start, mut world, mut events) = (Instant::now(), entry.household()?, Vec::new());
        let (outcome, tokens, waited) = match self {
            Self::Gold => (gold(entry, &mut world, &mut events), Tokens::default(), Duration::ZERO),
            Self::Tree(planning) => {
                let session = planning.engine.session();
                let tools = Tools {
                    model: &session,
                    prompts: planning.prompts,
                    embedder: planning.embedder.map(|bert| bert as _),
                };
                let mut plan = || {
                    session.assume_cached(&tools.opening(world.schema())?)?;
                    let mut listener = |event| events.push(event);
                    let agent = &mut Agent::new(&mut world, &mut listener);
                    let seed = episode_seed(planning.seed, &entry.id, repeat);
                    TreePlanner::sample(tools, &planning.settings, &entry.task, seed, agent)?.run(agent)
                };
                (plan(), session.tokens(), session.waited())
            }
        };
        let exec = matches!(outcome, Ok(Ending::Finished));
        let score = entry.score(&world);
        Ok(Episode {
            id: entry.id.clone(),
            repeat,
            task: entry.task.clone(),
            house: entry.house.clone(),
            error: outcome.as_ref().err().map(|error| format!("{error:#}")),
            ending: outcome.ok(),
            exec,
            sr: exec && score.sr,
            sr_lenient: exec && score.sr_lenient,
            gcr: if exec { score.gcr } else { 0.0 },
            corrections: events.iter().filter(|event| matches!(event, Event::Corrected { .. })).count(),
            steps: events.iter().filter(|event| matches!(event, Event::Step { .. })).count(),
            tokens,
            seconds: start.elapsed().saturating_sub(waited).as_secs_f64(),
            events,
        })
    }
}

fn gold(entry: &Entry, world: &mut Household, events: &mut Vec<Event>) -> Result<Ending> {
    let gold = entry.gold().context("the entry has no reference plan")?;
    for action in &gold.actions {
        let outcome = if gold.node_ids { world.step_by_id(action) } else { world.step(action) };
        events.push(Event::step(action, &outcome, false));
        if outcome.is_err() {
            return Ok(Ending::OutOfPlans);
        }
    }
    Ok(Ending::Finished)
}

/// Hashed, so that neighbouring seeds and repeats share no random stream.
fn episode_seed(seed: u64, id: &str, repeat: usize) -> u64 {
    let hash = Sha256::digest(format!("{seed} {repeat} {id}"));
    u64::from_le_bytes(std::array::from_fn(|i| hash[i]))
}
