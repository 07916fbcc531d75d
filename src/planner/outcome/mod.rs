//! `outcome-tree`. A small model knows what should be true once a task is done much better than how to get there.
//! So it writes a goal program, and a solver that knows no verb finds the steps from the world's own description.

mod actor;
mod assist;
mod check;
mod errand;
pub(super) mod examples;
mod goals;
mod memory;
mod names;
mod phrase;
mod program;
mod question;
mod reading;
mod search;
mod verdict;

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::brief::Brief;
use super::recipe::OutcomeRecipe;
use super::{Agent, Ending, Event, Lever, Planner};
use crate::domain::Knowledge;
use actor::Actor;
pub(super) use assist::Assistant;
use check::Checker;
use errand::Executor;
use examples::Example;
pub use goals::GoalPlanner;
pub use memory::Memory;
use program::{Call, Clause, Meaning};
use reading::Reading;
use verdict::{Attempt, Stop};
pub use verdict::{Outcome, Status};

pub struct OutcomePlanner<'a> {
    checker: Checker<'a>,
    executor: Executor<'a>,
    agenda: VecDeque<Clause>,
    outcomes: Vec<Outcome>,
    /// For each kind of thing that clauses have put something on or in, whether any of them was met.
    supplied: HashMap<String, bool>,
}

impl<'a> OutcomePlanner<'a> {
    /// Reads the task. Nothing moves yet.
    pub(super) fn read(brief: Brief<'a>, recipe: OutcomeRecipe, agent: &mut Agent) -> Result<Self> {
        let mut planner = Self {
            checker: Checker::new(brief.clone(), recipe.solving, agent)?,
            executor: Executor {
                actor: Actor::new(Some(brief.clone()), recipe.solving, agent)?,
                chooses: recipe.solving.uses(Lever::Choice),
                placed: Default::default(),
                has_served: false,
                clause: 0,
                kept: Vec::new(),
            },
            agenda: VecDeque::new(),
            outcomes: Vec::new(),
            supplied: HashMap::new(),
        };
        for Example { task, program } in brief.tools.prompts.own_programs() {
            program::parse(program, planner.checker.words())
                .with_context(|| format!("the example \"{task}\""))?;
        }
        let task = &brief.task;
        let reading = match &task.program {
            Some(program) => Some(Reading::certain(program, &planner.checker)?),
            None => reading::read(&brief, recipe, &mut planner.checker, agent)?,
        };
        match reading {
            None => planner.decline(&task.name, "the model wrote no whole program"),
            Some(reading) if reading.is_guess() => {
                planner.decline(&task.name, "the best reading is only a guess");
                agent.record(Event::Guessed {
                    program: reading.text,
                });
            }
            Some(reading) => {
                agent.memory.begin(Example {
                    task: task.name.clone(),
                    program: reading.text,
                });
                planner.schedule(reading.clauses);
            }
        }
        Ok(planner)
    }

    fn decline(&mut self, task: &str, reason: &str) {
        self.conclude(task, Status::NotUnderstood, Some(reason.into()));
    }

    fn conclude(&mut self, text: &str, status: Status, reason: Option<String>) {
        let text = text.into();
        self.outcomes.push(Outcome {
            text,
            status,
            reason,
        });
    }

    /// Puts clauses before those that are left. What must never happen comes first, wherever it is written.
    fn schedule(&mut self, mut clauses: Vec<Clause>) {
        clauses.sort_by_key(|clause| !matches!(clause.meaning, Meaning::Never(_)));
        self.agenda = clauses.into_iter().chain(self.agenda.drain(..)).collect();
    }

    /// Returns what there is to say of a clause that is met.
    fn carry_out(&mut self, clause: &mut Clause, agent: &mut Agent) -> Attempt<Option<String>> {
        self.checker.check(clause, agent)?;
        match &clause.meaning {
            Meaning::Achieve(call) => {
                self.require_earlier(call)?;
                self.executor.achieve(call, agent)?;
            }
            Meaning::Never(call) => self.executor.actor.bans.push(call.clone()),
            Meaning::MoveBack(phrase) => self.executor.move_back(phrase, agent)?,
            Meaning::Ask(question) => {
                let answer = self.executor.answer(question, agent)?;
                self.executor.has_served = true;
                agent.record(Event::Answered {
                    answer: answer.clone(),
                });
                return Ok(Some(answer));
            }
            Meaning::If {
                test,
                then,
                otherwise,
            } => {
                let holds = self.executor.test(test, agent)?;
                self.schedule(if holds { then } else { otherwise }.clone());
                return Ok(Some(if holds { "it is so" } else { "it is not so" }.into()));
            }
            Meaning::Cannot | Meaning::Unclear => unreachable!("the check turns these down"),
        }
        Ok(None)
    }

    /// An oven is not switched on for a pie that never went in.
    fn require_earlier(&self, call: &Call) -> Attempt {
        let mut kinds = call.args.iter().take(1).flat_map(|subject| &subject.kinds);
        match kinds.find(|&kind| self.supplied.get(kind) == Some(&false)) {
            Some(_) => Err(Status::Failed.because("it builds on a clause that was not met")),
            None => Ok(()),
        }
    }

    /// Later steps can undo a clause, as a third thing picked up does to two hands.
    fn recheck(&mut self, knowledge: &Knowledge) {
        for (clause, goal) in &self.executor.kept {
            let outcome = &mut self.outcomes[*clause];
            if outcome.is_met() && !knowledge.holds(goal) {
                outcome.status = Status::Failed;
                outcome.reason = Some("later steps had to undo it".into());
            }
        }
    }

    fn ending(&self) -> Ending {
        if self.outcomes.iter().all(Outcome::is_met) {
            Ending::Finished
        } else if self.executor.has_served {
            Ending::Incomplete
        } else {
            Ending::Refused
        }
    }

    /// Gives up the clauses that are left, and puts all outcomes on record.
    fn finish(&mut self, agent: &mut Agent) {
        for clause in std::mem::take(&mut self.agenda) {
            self.conclude(
                &clause.text,
                Status::Failed,
                Some("it was not reached".into()),
            );
        }
        let outcomes = self.outcomes.iter().dedup().cloned().collect();
        agent.record(Event::Concluded { outcomes });
    }
}

impl Planner for OutcomePlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let Some(mut clause) = self.agenda.pop_front() else {
            if let Err(Stop::Error(error)) = self.executor.actor.tidy_up(agent) {
                return Err(error);
            }
            self.recheck(&agent.knowledge()?);
            self.finish(agent);
            return Ok(Some(self.ending()));
        };
        self.executor.clause = self.outcomes.len();
        let attempt = self.carry_out(&mut clause, agent);
        if let Meaning::Achieve(call) = &clause.meaning {
            for kind in call.args.iter().skip(1).flat_map(|target| &target.kinds) {
                *self.supplied.entry(kind.clone()).or_default() |= attempt.is_ok();
            }
        }
        let (reason, ending) = match attempt {
            Ok(remark) => {
                self.conclude(&clause.text, Status::Met, remark);
                return Ok(None);
            }
            Err(Stop::Unmet(status, reason)) => {
                self.conclude(&clause.text, status, Some(reason));
                return Ok(None);
            }
            Err(Stop::OutOfCorrections(reason)) => (reason, Ending::OutOfCorrections),
            Err(Stop::Over) => ("the episode ended first".into(), Ending::Incomplete),
            Err(Stop::Error(error)) => return Err(error),
        };
        self.conclude(&clause.text, Status::Failed, Some(reason));
        self.finish(agent);
        Ok(Some(ending))
    }
}
