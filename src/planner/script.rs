//! Ways to pick from a menu with no model.

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::{Agent, Ending, Planner};
use crate::world::transport::{Deed, Explored, Kind, Situation};

/// The greedy script delivers what it has once fewer frames are left.
const LAST_DASH: u32 = 600;

pub enum Script {
    Greedy,
    Random(Box<ChaCha8Rng>),
    /// Whatever the outside policy proposes.
    Driver,
}

impl Script {
    pub fn random(seed: u64) -> Self {
        Self::Random(ChaCha8Rng::seed_from_u64(seed).into())
    }
}

impl Planner for Script {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let menu = agent.menu()?;
        let action = match self {
            Self::Greedy => greedy(
                menu.situation
                    .as_ref()
                    .context("greedy needs a transport world")?,
            )
            .map(Deed::action),
            Self::Random(random) => menu
                .entries
                .choose(random)
                .map(|entry| entry.action.clone()),
            Self::Driver => Some(
                menu.entries[menu.proposal.context("no outside policy drives here")?]
                    .action
                    .clone(),
            ),
        };
        let Some(action) = action else {
            return Ok(Some(Ending::Finished));
        };
        agent.act(&action).ok();
        Ok(None)
    }
}

/// The first that the menu allows, and the nearest of its kind.
fn greedy(situation: &Situation) -> Option<Deed<'_>> {
    let deeds = situation.deeds();
    let nearest = |test: &dyn Fn(Deed) -> bool| {
        deeds
            .iter()
            .copied()
            .filter(|&deed| test(deed))
            .min_by_key(|deed| deed.way())
    };
    let work = nearest(&|deed| matches!(deed, Deed::Grasp(_)))
        .or(nearest(&|deed| matches!(deed, Deed::Explore(_))))
        .or(nearest(
            &|deed| matches!(deed, Deed::GoTo(place) if place.explored != Explored::Fully),
        ));
    let (full, carries) = (situation.is_full(), situation.cargo().next().is_some());
    let is_due = carries && (full || situation.frames_left() < LAST_DASH || work.is_none());
    let is_lost = full && situation.known(Kind::Bed).next().is_none();
    nearest(&|deed| deed == Deed::PutIn)
        .or(nearest(&|deed| is_due && matches!(deed, Deed::Deliver(_))))
        .or(nearest(&|deed| {
            is_lost
                && matches!(deed, Deed::GoTo(place) | Deed::Explore(place) if place.may_hide_bed())
        }))
        .or(work)
}
