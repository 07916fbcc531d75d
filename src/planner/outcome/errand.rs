//! Carrying out a call: which things it is about, and how many.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::actor::{Actor, Beliefs, Purpose};
use super::check::impossible;
use super::phrase::{Count, Phrase};
use super::program::Call;
use super::search::Depth;
use super::verdict::{Attempt, Status};
use crate::domain::{Function, Knowledge, Literal, Solver, ThingId};
use crate::planner::Agent;

/// Carries out the calls of one task.
pub struct Executor<'a> {
    pub actor: Actor<'a>,
    /// Whether it prefers a thing that is near and not yet as it should be. Otherwise it takes the first that fits.
    pub chooses: bool,
    /// The things that this task has put somewhere. A later `1 book` means another.
    pub placed: BTreeSet<ThingId>,
    /// Whether any goal has been brought about, or any question answered.
    pub has_served: bool,
    /// The position of the present clause among the outcomes.
    pub clause: usize,
    /// The goals about portable things that should still hold at the end, each with its clause.
    pub kept: Vec<(usize, Literal)>,
}

/// A call whose first thing is still to be chosen.
struct Errand<'c> {
    function: &'c Function,
    subject: &'c Phrase,
    targets: Vec<ThingId>,
}

impl Errand<'_> {
    fn goal(&self, thing: ThingId) -> Literal {
        self.function
            .goal
            .about(&[&[thing], &self.targets[..]].concat())
    }
}

impl Executor<'_> {
    pub fn achieve(&mut self, call: &Call, agent: &mut Agent) -> Attempt {
        call.args
            .iter()
            .try_for_each(|phrase| require_referent(phrase, agent))?;
        let function = &call.function;
        let Some((subject, others)) = call.args.split_first() else {
            return self.bring_about(function.goal.about(&[]), function.is_deed, agent);
        };
        let targets = others.iter().map(|phrase| self.identify(phrase, agent));
        let targets: Vec<_> = targets.try_collect()?;
        for targets in targets.into_iter().multi_cartesian_product() {
            self.run(
                &Errand {
                    function,
                    subject,
                    targets,
                },
                agent,
            )?;
        }
        Ok(())
    }

    pub fn move_back(&mut self, phrase: &Phrase, agent: &mut Agent) -> Attempt {
        let knowledge = agent.knowledge()?;
        let origins = agent.memory.origins.iter();
        let fitting = origins.filter(|&(&thing, _)| phrase.fits(thing, &knowledge));
        let (mut recent, older): (Vec<_>, Vec<_>) = fitting
            .map(|(&thing, origin)| (thing, Literal::from(origin.clone())))
            .partition(|&(thing, _)| agent.memory.was_mentioned(thing));
        if recent.is_empty() && !phrase.is_pronoun() {
            recent = older;
        }
        if recent.is_empty() {
            let reason = format!("no {} has been moved", phrase.sought());
            return Err(Status::NotUnderstood.because(reason));
        }
        if let Count::Exactly(count) = phrase.count {
            recent.sort_by_key(|(_, origin)| knowledge.holds(origin));
            recent.truncate(count);
        }
        let (things, goals): (Vec<_>, Vec<_>) = recent.into_iter().unzip();
        agent.memory.mention(&things);
        goals
            .into_iter()
            .try_for_each(|goal| self.bring_about(goal, false, agent))
    }

    /// The things that a phrase stands for where no goal tells them apart. It looks for them if it must.
    pub fn identify(&mut self, phrase: &Phrase, agent: &mut Agent) -> Attempt<Vec<ThingId>> {
        require_referent(phrase, agent)?;
        let wanted = phrase.count.limit();
        loop {
            let knowledge = agent.knowledge()?;
            let recalled = recall(phrase, &knowledge, agent);
            if !recalled.is_empty() {
                return Ok(recalled.into_iter().take(wanted).collect());
            }
            let mut things = self.candidates(phrase, &knowledge, agent);
            if things.len() >= wanted || !self.actor.look_further(phrase, depth(phrase), agent)? {
                things.truncate(wanted);
                return shortfall(phrase, things.len()).map(|()| things);
            }
        }
    }

    fn candidates(&self, phrase: &Phrase, knowledge: &Knowledge, agent: &Agent) -> Vec<ThingId> {
        let mut things = phrase.things(knowledge);
        if phrase.is_other {
            things.retain(|&thing| !agent.memory.was_mentioned(thing));
        }
        if matches!(phrase.count, Count::Exactly(_)) {
            things.retain(|thing| !self.placed.contains(thing));
        }
        things
    }

    fn run(&mut self, errand: &Errand, agent: &mut Agent) -> Attempt {
        let knowledge = agent.knowledge()?;
        let mut things = recall(errand.subject, &knowledge, agent);
        agent.memory.mention(&errand.targets);
        // To ask again for what can be carried asks for another.
        let is_done = things
            .iter()
            .all(|&thing| knowledge.holds(&errand.goal(thing)));
        let is_portable = things.iter().all(|&thing| knowledge[thing].can_hide);
        if is_done && is_portable && !errand.function.is_deed && !errand.subject.is_pronoun() {
            things.clear();
        }
        for &thing in &things {
            self.bring_about(errand.goal(thing), errand.function.is_deed, agent)?;
        }
        let outcome = if things.is_empty() {
            self.serve(errand, &mut things, agent)
        } else {
            Ok(())
        };
        agent.memory.mention(&things);
        if !errand.targets.is_empty() {
            self.placed.extend(&things);
        }
        outcome
    }

    /// Finds as many things as the errand is about and meets its goal for each. `served` collects them.
    fn serve(&mut self, errand: &Errand, served: &mut Vec<ThingId>, agent: &mut Agent) -> Attempt {
        let Errand {
            subject, function, ..
        } = errand;
        let wanted = subject.count.limit();
        while served.len() < wanted {
            let beliefs = self.actor.beliefs(agent)?;
            let mut things = self.candidates(subject, &beliefs.knowledge, agent);
            things.retain(|thing| !served.contains(thing) && !errand.targets.contains(thing));
            if !self.chooses {
                things.truncate(1);
            }
            let solver = self.actor.solver(&beliefs);
            let is_done = |&thing: &ThingId| {
                let goal = errand.goal(thing);
                beliefs.knowledge.holds(&goal) && solver.obstacle(&goal).is_none()
            };
            let (done, undone): (Vec<_>, Vec<_>) = things.into_iter().partition(is_done);
            if let Some(thing) = cheapest(errand, &undone, &solver) {
                self.bring_about(errand.goal(thing), function.is_deed, agent)?;
                served.push(thing);
                continue;
            }
            let found = served.len() + done.len();
            // A bare plural is not worth opening every cupboard for.
            let would_do = found >= wanted || found > 0 && subject.count == Count::Plural;
            if self.actor.look_further(
                subject,
                if would_do {
                    Depth::Rooms
                } else {
                    depth(subject)
                },
                agent,
            )? {
                continue;
            }
            for thing in done.into_iter().take(wanted - served.len()) {
                self.bring_about(errand.goal(thing), function.is_deed, agent)?;
                served.push(thing);
            }
            if served.len() < wanted {
                self.account_for(errand, &undone, served.is_empty(), &beliefs)?;
            }
            break;
        }
        shortfall(subject, served.len())
    }

    /// Says why the goal cannot be met for things that fit. `all` passes over those that the task forbids, and over
    /// those of a kind that it cannot be about, as a table is not among all the things to switch off.
    fn account_for(
        &self,
        errand: &Errand,
        things: &[ThingId],
        is_nothing_served: bool,
        beliefs: &Beliefs,
    ) -> Attempt {
        let solver = self.actor.solver(beliefs);
        let unbound = Solver {
            forbidden: &[],
            ..solver
        };
        let may_pass = errand.subject.count.is_all() && !is_nothing_served;
        let is_passed_over =
            |goal: &Literal| solver.obstacle(goal).is_some() || unbound.is_reachable(goal);
        let mut goals = things.iter().map(|&thing| errand.goal(thing));
        match goals.find(|goal| !(may_pass && is_passed_over(goal))) {
            Some(goal) => Err(impossible(&goal, &solver)),
            None => Ok(()),
        }
    }

    fn bring_about(&mut self, goal: Literal, is_deed: bool, agent: &mut Agent) -> Attempt {
        let purpose = if is_deed { Purpose::Deed } else { Purpose::End };
        self.actor
            .pursue(std::slice::from_ref(&goal), purpose, agent)?;
        self.has_served = true;
        let knowledge = agent.knowledge()?;
        let subject = goal.fact.args.first();
        // A later wish for the same thing may replace an earlier one.
        self.kept.retain(|(_, earlier)| {
            earlier.fact.args.first() != subject || knowledge.holds(earlier)
        });
        if !is_deed && subject.is_some_and(|&thing| knowledge[thing].can_hide) {
            self.kept.push((self.clause, goal));
        }
        Ok(())
    }
}

fn require_referent(phrase: &Phrase, agent: &mut Agent) -> Attempt {
    if phrase.is_pronoun() && recall(phrase, &agent.knowledge()?, agent).is_empty() {
        let reason = format!("nothing tells what \"{}\" is", phrase.noun);
        return Err(Status::NotUnderstood.because(reason));
    }
    Ok(())
}

/// The things that a phrase with no count refers back to.
fn recall(phrase: &Phrase, knowledge: &Knowledge, agent: &Agent) -> Vec<ThingId> {
    if matches!(phrase.count, Count::Definite | Count::Plural) && !phrase.is_other {
        agent.memory.recall(phrase, knowledge)
    } else {
        Vec::new()
    }
}

fn depth(phrase: &Phrase) -> Depth {
    if phrase.count == Count::All {
        Depth::Everywhere
    } else {
        Depth::Likeliest
    }
}

/// The thing whose goal takes the least to reach.
fn cheapest(errand: &Errand, things: &[ThingId], solver: &Solver) -> Option<ThingId> {
    let priced = |&thing: &ThingId| Some((thing, solver.solve(&[errand.goal(thing)])?.cost));
    let cheapest = things
        .iter()
        .filter_map(priced)
        .min_by_key(|&(_, cost)| cost);
    cheapest.map(|(thing, _)| thing)
}

/// Fails if fewer things were found than a phrase asks for.
fn shortfall(phrase: &Phrase, found: usize) -> Attempt {
    let things = phrase.sought();
    match (phrase.count, found) {
        // With no window open, all open windows are closed.
        (Count::All | Count::Plural, _) if phrase.state.is_some() => Ok(()),
        (_, 0) => Err(Status::Absent.because(format!("found no {things}"))),
        (Count::Exactly(count), _) if found < count => {
            Err(Status::Absent.because(format!("found only {found} of the {count}")))
        }
        _ => Ok(()),
    }
}
