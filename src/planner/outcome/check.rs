//! Ties a clause's nouns to the world, and rules out what cannot be done, before anything moves.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::names::Namer;
use super::phrase::{Phrase, Vocabulary};
use super::program::{Call, Clause, Meaning, Question};
use super::verdict::{Attempt, Status, Stop};
use crate::domain::{Domain, Knowledge, Literal, Solver};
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
        for phrase in clause.phrases_mut() {
            self.name(phrase, &mut absent, agent)?;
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

    fn name(
        &mut self,
        phrase: &mut Phrase,
        absent: &mut Vec<String>,
        agent: &mut Agent,
    ) -> Result<()> {
        if phrase.kinds.is_empty() && !phrase.is_anything() {
            phrase.kinds = self.namer.kinds(phrase, agent)?;
            if phrase.kinds.is_empty() {
                absent.push(phrase.noun.clone());
            }
        }
        if let Some((_, place)) = &mut phrase.place {
            self.name(place, absent, agent)?;
        }
        let mut exceptions = phrase.except.iter_mut();
        exceptions.try_for_each(|except| self.name(except, absent, agent))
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
