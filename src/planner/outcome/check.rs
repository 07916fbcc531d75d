//! Ties a clause's nouns to the world, and rules out what cannot be done, before anything moves.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::names::Namer;
use super::phrase::{Phrase, Vocabulary};
use super::program::{Call, Clause, Meaning, Question};
use super::verdict::{Attempt, Status, Stop};
use crate::domain::{Domain, Knowledge, Literal, Solver, ThingId};
use crate::planner::brief::Brief;
use crate::planner::english::{fill, words};
use crate::planner::{Agent, Solving};
use crate::world::Schema;

pub struct Checker<'a> {
    namer: Namer<'a>,
    domain: Arc<Domain>,
    schema: Schema,
}

impl<'a> Checker<'a> {
    pub fn new(brief: Brief<'a>, solving: Solving, agent: &mut Agent) -> Result<Self> {
        Ok(Self {
            namer: Namer::new(brief, solving),
            domain: agent.described()?.domain(),
            schema: agent.schema().clone(),
        })
    }

    pub fn words(&self) -> Vocabulary<'_> {
        Vocabulary {
            domain: &self.domain,
            schema: &self.schema,
        }
    }

    /// Fills in the kinds of the clause's nouns. Its branches are checked when they are taken.
    pub fn check(&mut self, clause: &mut Clause, agent: &mut Agent) -> Attempt {
        let mut absent = Vec::new();
        for position in 0..clause.phrases_mut().len() {
            let suitable = match &clause.meaning {
                Meaning::Achieve(call) if call.args[position].is_unknown() => {
                    Some(self.suitable(call, position, &agent.knowledge()?))
                }
                _ => None,
            };
            self.name(
                &mut clause.phrases_mut()[position],
                suitable,
                &mut absent,
                agent,
            )?;
        }
        let lack = |noun| Status::Absent.because(format!("there is no {noun} here"));
        match (&clause.meaning, absent.first()) {
            (Meaning::Cannot, _) => Err(Status::Impossible.because("no action does that")),
            (Meaning::Unclear, _) => {
                Err(Status::NotUnderstood.because("it does not say what to do"))
            }
            (
                Meaning::Achieve(_) | Meaning::MoveBack(_) | Meaning::Ask(Question::Which(_)),
                Some(noun),
            ) => Err(lack(noun)),
            (Meaning::Achieve(call), None) => self.check_call(call, &agent.knowledge()?),
            // "There is none" answers a question, and what is absent is easily left alone.
            _ => Ok(()),
        }
    }

    /// The kinds that a call could take at a position. What is picked up is no cupboard, whatever it is called.
    fn suitable(&self, call: &Call, position: usize, knowledge: &Knowledge) -> Vec<String> {
        let solver = Solver::new(&self.domain, knowledge);
        let examples = knowledge
            .ids()
            .unique_by(|&thing| &knowledge[thing].kind)
            .collect_vec();
        let fitting = |phrase: &Phrase| {
            let fits =
                |&thing: &ThingId| phrase.kinds.is_empty() || phrase.is_of_kind(thing, knowledge);
            examples.iter().copied().filter(fits).collect_vec()
        };
        let mut choices = call.args.iter().map(fitting).collect_vec();
        let mut suits = |thing: ThingId| {
            choices[position] = vec![thing];
            let mut uses = choices.iter().cloned().multi_cartesian_product();
            uses.any(|things| {
                solver
                    .obstacle(&call.function.goal.about(&things))
                    .is_none()
            })
        };
        let suitable = examples.iter().filter(|&&thing| suits(thing));
        suitable
            .map(|&thing| knowledge[thing].kind.clone())
            .collect()
    }

    /// Without a list of `suitable` kinds, any may be meant.
    fn name(
        &mut self,
        phrase: &mut Phrase,
        suitable: Option<Vec<String>>,
        absent: &mut Vec<String>,
        agent: &mut Agent,
    ) -> Result<()> {
        if phrase.is_unknown() {
            let suitable = suitable.filter(|kinds| !kinds.is_empty());
            let suitable = suitable.unwrap_or_else(|| self.schema.classes().cloned().collect());
            phrase.kinds = self.namer.kinds(phrase, &suitable, agent)?;
            if phrase.kinds.is_empty() {
                absent.push(phrase.noun.clone());
            }
        }
        if let Some((_, place)) = &mut phrase.place {
            self.name(place, None, absent, agent)?;
        }
        let mut exceptions = phrase.except.iter_mut();
        exceptions.try_for_each(|except| self.name(except, None, absent, agent))
    }

    /// Whether the solver can reach the goal with any things of the kinds that are named.
    fn check_call(&self, call: &Call, knowledge: &Knowledge) -> Attempt {
        let solver = Solver::new(&self.domain, knowledge);
        let candidates = call.args.iter().map(|phrase| {
            let things = knowledge
                .ids()
                .filter(|&thing| phrase.is_of_kind(thing, knowledge));
            things.collect_vec()
        });
        let choices = candidates.multi_cartesian_product();
        let mut goals = choices
            .map(|things| call.function.goal.about(&things))
            .peekable();
        let first = goals.peek().cloned();
        if goals.any(|goal| solver.is_reachable(&goal)) {
            return Ok(());
        }
        first.map_or(Ok(()), |goal| Err(impossible(&goal, &solver)))
    }
}

/// Says why the solver cannot reach a goal.
pub fn impossible(goal: &Literal, solver: &Solver) -> Stop {
    let reason = match solver.obstacle(goal) {
        Some((reason, things)) => {
            let kinds = things.iter().map(|&thing| &solver.knowledge[thing].kind);
            fill(reason, kinds.map(|kind| format!("the {}", words(kind))))
        }
        None if solver.forbidden.is_empty() => "no steps lead there".into(),
        None => "no steps lead there but those that the task forbids".into(),
    };
    Status::Impossible.because(reason)
}
