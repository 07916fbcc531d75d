//! The labelled mode in which the goals are shown. Nothing is left to guess but the object of a required action.

use std::vec;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::json;

use super::actor::{Actor, Purpose};
use super::assist::prepare;
use super::phrase::Phrase;
use super::verdict::{Attempt, Status, Stop};
use crate::domain::{Knowledge, Literal, Solver, ThingId};
use crate::planner::brief::Brief;
use crate::planner::english::{fill, words};
use crate::planner::{Agent, Ending, Goals, Planner, Solving};
use crate::world::{Action, Verb};

pub struct GoalPlanner<'a> {
    /// `None` for the solver alone.
    brief: Option<Brief<'a>>,
    actor: Actor<'a>,
    /// The things that the goals are about.
    things: Vec<ThingId>,
    agenda: vec::IntoIter<Item>,
    ending: Ending,
}

#[derive(Clone)]
enum Item {
    /// Makes a goal true, and keeps those before it.
    Facts(Vec<Literal>),
    /// Takes an action with one of these verbs.
    Required(Vec<String>),
}

impl<'a> GoalPlanner<'a> {
    pub(in crate::planner) fn new(
        brief: Option<Brief<'a>>,
        solving: Solving,
        goals: &Goals,
        agent: &mut Agent,
    ) -> Result<Self> {
        let actor = Actor::new(brief.clone(), solving, agent)?;
        let knowledge = agent.knowledge()?;
        let solver = Solver::new(&actor.domain, &knowledge);
        let mut things = Vec::new();
        let mut facts = Vec::new();
        let mut ending = Ending::Finished;
        for action in &goals.facts {
            let args = things_of(action, agent)?;
            match solver.uses(&action.verb, &args).first() {
                Some(step) => facts.extend(step.achieves.first().cloned()),
                None => {
                    agent.note(format!("gave up {action}: no steps lead there"));
                    ending = Ending::Incomplete;
                }
            }
            things.extend(args);
        }
        let facts = (1..=facts.len())
            .map(|count| Item::Facts(facts[..count].into()))
            .collect_vec();
        let required = goals.actions.iter().cloned().map(Item::Required).collect();
        // A required action may need the facts, as sleeping needs lying, or spoil them, as walking to the cat does.
        let again = facts.last().cloned().into_iter().collect();
        Ok(Self {
            brief,
            actor,
            things: things.into_iter().unique().collect(),
            agenda: [facts, required, again].concat().into_iter(),
            ending,
        })
    }

    /// What the solver reaches with no model at all.
    pub fn without_model(solving: Solving, goals: &Goals, agent: &mut Agent) -> Result<Self> {
        Self::new(None, solving, goals, agent)
    }

    fn take_one_of(&mut self, verbs: &[String], agent: &mut Agent) -> Attempt {
        for (verb, mut things) in self.candidates(verbs, agent)? {
            for thing in &mut things {
                *thing = self.real(*thing, agent)?;
            }
            if let Some(step) = prepare(&mut self.actor, &verb.name, &things, agent)?
                && self.actor.take(&step, &agent.knowledge()?, agent)?
            {
                return Ok(());
            }
        }
        Err(Status::Impossible.because(format!("nothing allows {}", verbs.join(" or "))))
    }

    /// Finds a thing for one that is only supposed.
    fn real(&mut self, thing: ThingId, agent: &mut Agent) -> Attempt<ThingId> {
        let knowledge = agent.knowledge()?;
        if !knowledge.is_supposed(thing) {
            return Ok(thing);
        }
        let phrase = Phrase::of_kind(&knowledge[thing].kind);
        if phrase.things(&knowledge).is_empty() {
            self.actor.find(&phrase, agent)?;
        }
        Ok(phrase.things(&agent.knowledge()?)[0])
    }

    /// Uses of the verbs, the likeliest first: on the goals' own things if they will do, and else on any kind.
    fn candidates(&self, verbs: &[String], agent: &mut Agent) -> Result<Vec<(Verb, Vec<ThingId>)>> {
        let knowledge = agent.knowledge()?;
        let solver = Solver::new(&self.actor.domain, &knowledge);
        let verbs = agent
            .schema()
            .verbs
            .iter()
            .filter(|verb| verbs.contains(&verb.name))
            .cloned()
            .collect_vec();
        let uses_on = |things: &[ThingId]| {
            let uses = verbs.iter().flat_map(|verb| {
                let choices = things.iter().copied().permutations(verb.arity);
                choices.map(move |args| (verb.clone(), args))
            });
            uses.filter(|(verb, args)| !solver.uses(&verb.name, args).is_empty())
                .collect_vec()
        };
        let mut uses = uses_on(&self.things);
        if uses.is_empty() {
            uses = uses_on(
                &knowledge
                    .ids()
                    .filter(|&thing| knowledge.is_supposed(thing))
                    .collect_vec(),
            );
        }
        let Some(brief) = self.brief.as_ref().filter(|_| uses.len() > 1) else {
            return Ok(uses);
        };
        brief.rank(agent, "required", json!({}), uses, |(verb, things)| {
            say(verb, things, &knowledge)
        })
    }
}

fn things_of(action: &Action, agent: &mut Agent) -> Result<Vec<ThingId>> {
    let world = agent.described()?;
    let things = action.args.iter().map(|object| {
        world
            .thing(object)
            .with_context(|| format!("{object} is unknown"))
    });
    things.collect()
}

fn say(verb: &Verb, things: &[ThingId], knowledge: &Knowledge) -> String {
    let names = things
        .iter()
        .map(|&thing| format!("the {}", words(&knowledge[thing].kind)));
    format!(" {}.", fill(&verb.english, names))
}

impl Planner for GoalPlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let attempt = match self.agenda.next() {
            Some(Item::Facts(facts)) => self.actor.pursue(&facts, Purpose::End, agent),
            Some(Item::Required(verbs)) => self.take_one_of(&verbs, agent),
            None => return Ok(Some(self.ending)),
        };
        match attempt {
            Ok(()) | Err(Stop::Over) => {}
            Err(Stop::Unmet(_, reason)) => {
                agent.note(format!("gave up a goal: {reason}"));
                self.ending = Ending::Incomplete;
            }
            Err(Stop::OutOfCorrections(_)) => return Ok(Some(Ending::OutOfCorrections)),
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(None)
    }
}
