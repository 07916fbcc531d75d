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
    official: Option<Official>,
}

#[derive(Clone)]
struct Official {
    /// The house before each successful step.
    snapshots: Vec<Household>,
    best: Score,
}

impl<'a> Stage<'a> {
    pub fn new(entry: &'a Entry, start: Household, protocol: Protocol) -> Self {
        let official =
            (protocol == Protocol::Official).then(|| Official { snapshots: Vec::new(), best: entry.score(&start) });
        Self { entry, world: if official.is_some() { start.informed() } else { start }, official }
    }

    pub fn score(&self) -> Score {
        self.official.as_ref().map_or_else(|| self.entry.score(&self.world), |official| official.best)
    }

    /// Runs a script up to its first failure.
    pub fn run(&mut self, script: &Script, listener: &mut dyn FnMut(Event)) -> Ending {
        for action in &script.actions {
            let outcome = self.attempt(|world| script.step(action, world));
            listener(Event::step(action, &outcome, false));
            if outcome.is_err() {
                return Ending::OutOfPlans;
            }
            if self.is_over() {
                break;
            }
        }
        Ending::Finished
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Household) -> Result<StepId, Failure>) -> Result<StepId, Failure> {
        let Some(Official { snapshots, best }) = &mut self.official else { return step(&mut self.world) };
        let before = self.world.clone();
        step(&mut self.world)?;
        snapshots.push(before);
        let now = self.entry.score(&self.world);
        *best =
            Score { sr: best.sr || now.sr, sr_lenient: best.sr_lenient || now.sr_lenient, gcr: best.gcr.max(now.gcr) };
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
        let Some(official) = &mut self.official else { return self.world.inverse(step) };
        self.world = official.snapshots.drain(step.0.min(official.snapshots.len())..).next()?;
        Some(Vec::new())
    }

    fn progress(&self) -> usize {
        self.world.progress()
    }

    fn is_over(&self) -> bool {
        self.official.as_ref().is_some_and(|official| official.best.sr)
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
        let (entry, script) = (&suite.entries[0], Script::parse("[Walk] <pot> (1)\n[Grab] <pot> (1)", false).unwrap());
        for (protocol, is_free) in [(Protocol::Official, true), (Protocol::Default, false)] {
            let (mut stage, mut steps) = (Stage::new(entry, entry.household().unwrap(), protocol), 0);
            let mut listener = |event| steps += usize::from(matches!(event, Event::Step { .. }));
            let mut agent = Agent::new(&mut stage, &mut listener);
            script.actions.iter().for_each(|action| agent.act(action).unwrap());
            assert!(agent.correct(0, 1) && agent.observe(&[]).contains("holding nothing"));
            assert_eq!(steps == 2, is_free);
        }
    }
}
