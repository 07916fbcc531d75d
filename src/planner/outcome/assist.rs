//! The solver's steps for a planner that writes its own actions: whatever an action needs is done first.

use std::collections::HashMap;

use anyhow::Result;

use super::actor::{Actor, Purpose};
use super::phrase::Phrase;
use super::verdict::{Attempt, Status, Stop};
use crate::domain::{Step, ThingId};
use crate::planner::recipe::Help;
use crate::planner::{Agent, Lever, Solving};
use crate::world::{Action, Failure, Object};

/// What one precondition takes can undo another that the domain did not foresee, so they are checked again.
const ROUNDS: usize = 3;

/// Takes a planner's actions. It adds steps only under [`Settings::solver_steps`](crate::planner::Settings).
pub struct Assistant(Option<Helper>);

struct Helper {
    actor: Actor<'static>,
    /// The thing that each of the planner's names has come to stand for.
    things: HashMap<Object, ThingId>,
}

impl Assistant {
    pub(in crate::planner) fn new(help: Help, agent: &mut Agent) -> Result<Self> {
        if !help.solver_steps {
            return Ok(Self(None));
        }
        // A step that fails is the planner's to correct.
        let solving = Solving {
            max_corrections: 0,
            without: Lever::Nothing,
        };
        Ok(Self(Some(Helper {
            actor: Actor::new(None, solving, agent)?,
            things: HashMap::new(),
        })))
    }

    /// The history shows the action alone, without the steps that were added.
    pub fn act(&mut self, action: &Action, agent: &mut Agent) -> Result<Result<(), Failure>> {
        let Some(helper) = &mut self.0 else {
            return Ok(agent.act(action));
        };
        let start = agent.steps().count();
        let outcome = match helper.prepare(action, agent) {
            Ok(prepared) => agent.act(&prepared),
            Err(Stop::Unmet(_, reason) | Stop::OutOfCorrections(reason)) => Err(Failure(reason)),
            Err(Stop::Over) => Err(Failure("the episode is over".into())),
            Err(Stop::Error(error)) => return Err(error),
        };
        agent.retell(start, outcome.is_ok().then_some(action));
        Ok(outcome)
    }
}

impl Helper {
    /// Returns the action in the world's own names. If the domain does not allow it, the world will say why.
    fn prepare(&mut self, action: &Action, agent: &mut Agent) -> Attempt<Action> {
        let things = action.args.iter().map(|object| self.thing(object, agent));
        let things = things.collect::<Attempt<Vec<_>>>()?;
        prepare(&mut self.actor, &action.verb, &things, agent)?;
        let named = agent.described()?.action(&action.verb, &things);
        Ok(named.unwrap_or_else(|| action.clone()))
    }

    fn thing(&mut self, object: &Object, agent: &mut Agent) -> Attempt<ThingId> {
        let phrase = Phrase::of_kind(&object.class);
        while !self.things.contains_key(object) {
            let mut known = phrase.things(&agent.knowledge()?).into_iter();
            match known.find(|thing| self.things.values().all(|named| named != thing)) {
                Some(thing) => self.things.extend([(object.clone(), thing)]),
                None => self.actor.find(&phrase, agent)?,
            }
        }
        Ok(self.things[object])
    }
}

/// Brings about what a verb needs on these things, and returns the step that is then ready. There is none if no
/// operator allows it.
pub(super) fn prepare(
    actor: &mut Actor,
    verb: &str,
    things: &[ThingId],
    agent: &mut Agent,
) -> Attempt<Option<Step>> {
    for _ in 0..ROUNDS {
        let beliefs = actor.beliefs(agent)?;
        let solver = actor.solver(&beliefs);
        let priced = |step: Step| Some((solver.solve(&step.needs)?.cost, step));
        let Some((cost, step)) = solver
            .uses(verb, things)
            .into_iter()
            .filter_map(priced)
            .min()
        else {
            return Ok(None);
        };
        if cost == 0 {
            return Ok(Some(step));
        }
        actor.pursue(&step.needs, Purpose::Means, agent)?;
    }
    Err(Status::Failed.because("the steps go round in a circle"))
}
