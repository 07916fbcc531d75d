//! An entry's house under a protocol.

use super::arm::Protocol;
use super::goal::Score;
use super::suite::{Entry, Script};
use crate::planner::{Ending, Event};
use crate::world::virtualhome::Household;
use crate::world::{Action, Environment, Failure, Need, Object, Schema, Sight, StepId};

#[derive(Clone)]
pub struct Stage<'a> {
    entry: &'a Entry,
    pub world: Household,
    /// The house before each successful step, where it may be put back.
    snapshots: Option<Vec<Household>>,
    /// Of all states so far, under the official protocol.
    best: Option<Score>,
}

impl<'a> Stage<'a> {
    pub fn new(entry: &'a Entry, start: Household, protocol: Protocol) -> Self {
        let best = (protocol == Protocol::Official).then(|| entry.score(&start));
        Self {
            entry,
            world: if best.is_some() {
                start.informed()
            } else {
                start
            },
            snapshots: best.map(|_| Vec::new()),
            best,
        }
    }

    pub fn keep_snapshots(&mut self) {
        self.snapshots.get_or_insert_default();
    }

    pub fn score(&self) -> Score {
        self.best.unwrap_or_else(|| self.entry.score(&self.world))
    }

    /// Runs a script up to its first failure.
    pub fn run(&mut self, script: &Script, listener: &mut dyn FnMut(Event)) -> Ending {
        for action in &script.actions {
            let outcome = self.attempt(|world| script.step(action, world));
            listener(Event::step(action, &outcome, false, None));
            if outcome.is_err() {
                return Ending::OutOfPlans;
            }
            if self.is_over() {
                break;
            }
        }
        Ending::Finished
    }

    fn attempt(
        &mut self,
        step: impl FnOnce(&mut Household) -> Result<StepId, Failure>,
    ) -> Result<StepId, Failure> {
        let Some(snapshots) = &mut self.snapshots else {
            return step(&mut self.world);
        };
        let before = self.world.clone();
        step(&mut self.world)?;
        snapshots.push(before);
        if let Some(best) = &mut self.best {
            let now = self.entry.score(&self.world);
            *best = Score {
                sr: best.sr || now.sr,
                sr_lenient: best.sr_lenient || now.sr_lenient,
                gcr: best.gcr.max(now.gcr),
            };
        }
        Ok(StepId(snapshots.len() - 1))
    }
}

impl Environment for Stage<'_> {
    fn schema(&self) -> &Schema {
        self.world.schema()
    }

    fn observe(&self, focus: &[Action]) -> String {
        self.world.observe(focus)
    }

    fn look(&self, object: &Object) -> Option<Sight> {
        self.world.look(object)
    }

    fn sights(&mut self) -> Vec<(Object, Sight)> {
        self.world.sights()
    }

    fn affords(&self, verb: &str, position: usize, class: &str) -> bool {
        self.world.affords(verb, position, class)
    }

    fn need(&mut self, action: &Action) -> Need {
        self.world.need(action)
    }

    fn step(&mut self, action: &Action) -> Result<StepId, Failure> {
        self.attempt(|world| world.step(action))
    }

    fn inverse(&mut self, step: StepId) -> Option<Vec<Action>> {
        if self.best.is_some() {
            self.restore(step).then(Vec::new)
        } else {
            self.world.inverse(step)
        }
    }

    fn restore(&mut self, step: StepId) -> bool {
        let before = self
            .snapshots
            .as_mut()
            .and_then(|snapshots| snapshots.drain(step.0.min(snapshots.len())..).next());
        before.map(|before| self.world = before).is_some()
    }

    fn gathers(&self, action: &Action) -> bool {
        self.world.gathers(action)
    }

    fn progress(&self) -> usize {
        self.world.progress()
    }

    fn milestones(&self) -> usize {
        self.world.milestones()
    }

    fn is_over(&self) -> bool {
        self.best.is_some_and(|best| best.sr)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::suite::Suite;
    use crate::planner::Agent;

    #[test]
    fn only_the_official_protocol_undoes_for_free() {
        let suite = Suite::load("household-dev", None).unwrap();
        let (entry, script) = (
            &suite.entries[0],
            Script::parse("[Walk] <pot> (1)\n[Grab] <pot> (1)", false).unwrap(),
        );
        for (protocol, is_free) in [(Protocol::Official, true), (Protocol::Default, false)] {
            let (mut stage, mut steps) =
                (Stage::new(entry, entry.household().unwrap(), protocol), 0);
            let mut listener = |event| steps += usize::from(matches!(event, Event::Step { .. }));
            let mut agent = Agent::new(&mut stage, &mut listener);
            script
                .actions
                .iter()
                .for_each(|action| agent.act(action).unwrap());
            assert!(agent.correct(0, 1) && agent.observe(&[]).contains("holding nothing"));
            assert_eq!(steps == 2, is_free);
        }
    }
}
