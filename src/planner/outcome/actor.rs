//! Solve, act, look, and solve again, until a goal is seen to hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::check::impossible;
use super::phrase::Phrase;
use super::program::Call;
use super::search::{Depth, Searcher};
use super::verdict::{Attempt, Status, Stop};
use crate::domain::{Domain, Knowledge, Literal, Plan, Solver, Step, ThingId};
use crate::planner::brief::Brief;
use crate::planner::{Agent, Lever, Solving};

/// Far more steps than a plan had at its start mean that the domain does not tell the truth about its world.
const SPARE_STEPS: usize = 40;

pub struct Actor<'a> {
    pub domain: Arc<Domain>,
    solving: Solving,
    searcher: Searcher<'a>,
    /// What the task says never to bring about.
    pub bans: Vec<Call>,
    /// What was undone on the way and is to be restored, the latest last.
    chores: Vec<Literal>,
    failed: Vec<Step>,
    /// The things that this task has taken from their places.
    moved: BTreeSet<ThingId>,
}

/// Why a goal is pursued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For its own sake.
    End,
    /// For the sake of its last step, which is taken even if the goal holds.
    Deed,
    /// To see into a place, or to prepare a step.
    Means,
    /// To restore what a means has undone.
    Chore,
}

/// What the solver is to go by.
pub struct Beliefs {
    pub knowledge: Knowledge,
    forbidden: Vec<Literal>,
}

impl<'a> Actor<'a> {
    /// Without a brief it asks no model, and looks in the nearest place first.
    pub fn new(brief: Option<Brief<'a>>, solving: Solving, agent: &mut Agent) -> Result<Self> {
        Ok(Self {
            domain: agent.described()?.domain(),
            solving,
            searcher: Searcher::new(brief, solving),
            bans: Vec::new(),
            chores: Vec::new(),
            failed: Vec::new(),
            moved: BTreeSet::new(),
        })
    }

    pub fn beliefs(&self, agent: &mut Agent) -> Result<Beliefs> {
        let knowledge = agent.knowledge()?;
        let things_of = |phrase: &Phrase| {
            if phrase.is_pronoun() {
                agent.memory.recall(phrase, &knowledge)
            } else {
                phrase.things(&knowledge)
            }
        };
        let forbidden = self.bans.iter().flat_map(|ban| {
            let things = ban.args.iter().map(things_of);
            things
                .multi_cartesian_product()
                .map(|things| ban.function.goal.about(&things))
        });
        let forbidden = forbidden.collect();
        Ok(Beliefs {
            knowledge,
            forbidden,
        })
    }

    pub fn solver<'b>(&'b self, beliefs: &'b Beliefs) -> Solver<'b> {
        Solver {
            domain: &self.domain,
            knowledge: &beliefs.knowledge,
            forbidden: &beliefs.forbidden,
            failed: &self.failed,
        }
    }

    /// Acts until all the goals hold.
    pub fn pursue(&mut self, goals: &[Literal], purpose: Purpose, agent: &mut Agent) -> Attempt {
        let mut steps_left = None;
        loop {
            let mut beliefs = self.beliefs(agent)?;
            if purpose == Purpose::Deed {
                goals
                    .iter()
                    .for_each(|goal| beliefs.knowledge.assume(goal.negated()));
            }
            let plan = self.plan(goals, &beliefs)?;
            let Some(step) = plan.steps.first() else {
                if purpose == Purpose::End {
                    self.drop_chores_against(goals);
                }
                return Ok(());
            };
            let mut things = plan.steps.iter().flat_map(|step| &step.args);
            if let Some(&supposed) = things.find(|&&thing| beliefs.knowledge.is_supposed(thing)) {
                self.find(&Phrase::of_kind(&beliefs.knowledge[supposed].kind), agent)?;
            } else if purpose != Purpose::Chore
                && let Some(chore) = self.take_due_chore(&plan, goals)
            {
                self.do_chore(chore, agent)?;
            } else {
                let left = steps_left.get_or_insert(plan.steps.len() + SPARE_STEPS);
                *left = left
                    .checked_sub(1)
                    .ok_or(Status::Failed.because("the steps go round in a circle"))?;
                let has_worked = self.take(step, &beliefs.knowledge, agent)?;
                if has_worked && purpose == Purpose::Deed && plan.steps.len() == 1 {
                    return Ok(());
                }
            }
        }
    }

    fn plan(&self, goals: &[Literal], beliefs: &Beliefs) -> Attempt<Plan> {
        let solver = self.solver(beliefs);
        let Some(mut plan) = solver.solve(goals) else {
            let untried = Solver {
                failed: &[],
                ..solver
            };
            return Err(
                match goals.iter().find(|goal| !untried.is_reachable(goal)) {
                    Some(goal) => impossible(goal, &untried),
                    None if self.failed.is_empty() => {
                        Status::Impossible.because("not all of it can hold at once")
                    }
                    None => Status::Failed.because("every way that was tried has failed"),
                },
            );
        };
        if !self.solving.uses(Lever::Mechanics) {
            plan.steps = plan.steps.pop().into_iter().collect();
        }
        Ok(plan)
    }

    /// Tries a step, and tells whether it worked. A failure costs a correction.
    pub fn take(&mut self, step: &Step, before: &Knowledge, agent: &mut Agent) -> Attempt<bool> {
        if agent.is_over() {
            return Err(Stop::Over);
        }
        let action = agent.described()?.action(&step.verb, &step.args);
        let Err(failure) =
            agent.act(&action.context("a step takes a thing that has not been seen")?)
        else {
            self.chores.extend(step.tidy.clone());
            self.remember_origin(step, before, agent);
            return Ok(true);
        };
        if !agent.correct(agent.steps().count(), self.solving.max_corrections) {
            return Err(Stop::OutOfCorrections(failure.0));
        }
        // A failure that shows its cause, such as a closed door, may be mended and the step tried again.
        if agent.knowledge()?.facts == before.facts {
            self.failed.push(step.clone());
        }
        Ok(false)
    }

    fn remember_origin(&mut self, step: &Step, before: &Knowledge, agent: &mut Agent) {
        if let Some(&thing) = step.args.first()
            && let Some((_, origin)) = self.domain.location(thing, before)
            && step
                .effects()
                .any(|effect| !effect.is_positive && effect.fact.covers(origin))
            && self.moved.insert(thing)
        {
            agent.memory.origins.insert(thing, origin.clone());
        }
    }

    /// Looks until a thing that fits is known.
    pub fn find(&mut self, phrase: &Phrase, agent: &mut Agent) -> Attempt {
        let known = phrase.things(&agent.knowledge()?).len();
        while self.look_further(phrase, Depth::Likeliest, agent)? {
            if phrase.things(&agent.knowledge()?).len() > known {
                return Ok(());
            }
        }
        Err(Status::Absent.because(format!("found no {}", phrase.sought())))
    }

    /// Looks into one more place where such a thing may be. False if none is left.
    pub fn look_further(
        &mut self,
        phrase: &Phrase,
        depth: Depth,
        agent: &mut Agent,
    ) -> Attempt<bool> {
        let Some(lookout) = self.searcher.next(phrase, depth, agent)? else {
            return Ok(false);
        };
        let knowledge = agent.knowledge()?;
        let is_named = phrase
            .place()
            .is_some_and(|place| place.fits(lookout.place, &knowledge));
        match self.pursue(&[lookout.goal], Purpose::Means, agent) {
            // The very place that the task names must not pass for empty.
            Err(Stop::Unmet(..)) if !is_named => Ok(true),
            attempt => attempt.map(|()| true),
        }
    }

    /// The latest chore that would not get in the plan's way. A machine is closed before it is started again.
    fn take_due_chore(&mut self, plan: &Plan, goals: &[Literal]) -> Option<Literal> {
        let is_due = |&at: &usize| {
            let chore = &self.chores[at];
            let is_waiting = self.chores[at + 1..]
                .iter()
                .any(|later| later.fact.args == chore.fact.args);
            !is_waiting && !relies_on(plan, goals, &chore.negated())
        };
        let at = (0..self.chores.len()).rfind(is_due)?;
        Some(self.chores.remove(at))
    }

    /// What the user asked to have opened is not closed again, and nor is anything else restored about it.
    fn drop_chores_against(&mut self, goals: &[Literal]) {
        for goal in goals {
            if self.chores.contains(&goal.negated()) {
                self.chores
                    .retain(|chore| chore.fact.args != goal.fact.args);
            }
        }
    }

    pub fn tidy_up(&mut self, agent: &mut Agent) -> Attempt {
        while let Some(chore) = self.chores.pop() {
            self.do_chore(chore, agent)?;
        }
        Ok(())
    }

    /// Nobody asked for a chore, so one that cannot be done is left.
    fn do_chore(&mut self, chore: Literal, agent: &mut Agent) -> Attempt {
        match self.pursue(&[chore], Purpose::Chore, agent) {
            Err(Stop::Unmet(..)) => Ok(()),
            other => other,
        }
    }
}

fn relies_on(plan: &Plan, goals: &[Literal], literal: &Literal) -> bool {
    let needs = plan.steps.iter().flat_map(|step| &step.needs);
    needs.chain(goals).contains(literal)
}
