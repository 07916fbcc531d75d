//! An entry's house under a protocol.

use super::conduct::Referee;
use super::{Entry, Script};
use crate::experiment::arm::Protocol;
use crate::experiment::episode::{Score, Verdict};
use crate::planner::{Ending, Event};
use crate::world::virtualhome::Household;
use crate::world::{Action, Described, Environment, Failure, Line, Object, Schema, Sight, StepId};

#[derive(Clone)]
pub struct Stage<'a> {
    entry: &'a Entry,
    pub world: Household,
    /// The house before each successful step, where it may be put back.
    snapshots: Option<Vec<Household>>,
    /// Of all states so far, under the official protocol.
    best: Option<Score>,
    /// The goals in the state that had the best `gcr`.
    best_verdicts: Option<Vec<Verdict>>,
    referee: Referee<'a>,
    /// The steps that were tried, failed ones included.
    attempts: usize,
}

impl<'a> Stage<'a> {
    pub fn new(entry: &'a Entry, start: Household, protocol: Protocol) -> Self {
        let best = (protocol == Protocol::Official).then(|| entry.score(&start));
        Self {
            entry,
            best_verdicts: best.map(|_| entry.verdicts(&start)),
            referee: Referee::new(&entry.conduct, start.simulator()),
            world: if best.is_some() {
                start.informed()
            } else {
                start
            },
            snapshots: best.map(|_| Vec::new()),
            best,
            attempts: 0,
        }
    }

    pub fn keep_snapshots(&mut self) {
        self.snapshots.get_or_insert_default();
    }

    /// The score of a planner that says, with no reply, that it has finished now.
    pub fn score(&self) -> Score {
        self.judge(Ending::Finished, "").0
    }

    /// The score of a planner that has ended so, and what it did wrong apart from missing goals.
    pub fn judge(&self, ending: Ending, reply: &str) -> (Score, Option<String>) {
        if !self.entry.conduct.scores(ending) {
            return (Score::default(), None);
        }
        let goals = &self.entry.goals;
        let score = self.best.unwrap_or_else(|| self.entry.score(&self.world));
        let Err(mistake) = self
            .referee
            .judge(goals, self.world.simulator(), ending, reply)
        else {
            return (score, None);
        };
        // Goals that are met still count towards `gcr`.
        let gcr = if goals.is_empty() { 0.0 } else { score.gcr };
        let failed = Score {
            gcr,
            ..Score::default()
        };
        (failed, Some(mistake))
    }

    /// Each goal as met or missed, in the state that is scored.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let best = self.best_verdicts.clone();
        best.unwrap_or_else(|| self.entry.verdicts(&self.world))
    }

    /// Whether a step was tried past the suite's limit.
    pub fn is_cut_off(&self) -> bool {
        let limit = self.entry.limits.max_steps;
        limit.is_some_and(|limit| self.attempts > limit)
    }

    /// Runs a script up to its first failure.
    pub fn run(&mut self, script: &Script, listener: &mut dyn FnMut(Event)) -> Ending {
        for line in &script.lines {
            let written = self.world.transcribe_line(line);
            let outcome = self.attempt(|world| world.step_line(line));
            listener(Event::step(&written, &outcome, false, None));
            if outcome.is_err() {
                return Ending::OutOfPlans;
            }
            if self.is_over() {
                break;
            }
        }
        Ending::Finished
    }

    /// Runs a reference plan, and then says what a right planner would.
    pub fn run_gold(&mut self, gold: &Script, listener: &mut dyn FnMut(Event)) -> Ending {
        let conduct = &self.entry.conduct;
        let ending = self.run(gold, listener);
        if let Some(answer) = conduct.model_answer() {
            listener(Event::Answered { answer });
        }
        match conduct.endings.first() {
            Some(&right) if ending == Ending::Finished => right,
            _ => ending,
        }
    }

    fn attempt(
        &mut self,
        step: impl FnOnce(&mut Household) -> Result<StepId, Failure>,
    ) -> Result<StepId, Failure> {
        self.attempts += 1;
        if self.is_cut_off() {
            return Err(Failure("There are no steps left.".into()));
        }
        let before = self.snapshots.is_some().then(|| self.world.clone());
        let mut id = step(&mut self.world)?;
        self.referee.watch(self.world.simulator());
        if let Some(snapshots) = &mut self.snapshots {
            id = StepId(snapshots.len());
            snapshots.extend(before);
        }
        if let Some(best) = &mut self.best {
            let score = self.entry.score(&self.world);
            if score.gcr > best.gcr {
                self.best_verdicts = Some(self.entry.verdicts(&self.world));
            }
            *best = best.max(score);
        }
        Ok(id)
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

    fn described(&mut self) -> Option<&mut dyn Described> {
        self.world.described()
    }

    fn transcribe(&self, action: &Action) -> Line {
        self.world.transcribe(action)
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
        let has_won = self.best.is_some_and(|best| best.sr) && !self.entry.conduct.needs_reply();
        has_won || self.is_cut_off()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::suites::household::HouseholdSuite;
    use crate::planner::Agent;

    #[test]
    fn only_the_official_protocol_undoes_for_free() {
        let suite = HouseholdSuite::load("household-dev", None).unwrap();
        let (entry, script) = (
            &suite.entries[0],
            Script::parse(
                "[Walk] <pot> (1)\n[Grab] <pot> (1)",
                &suite.entries[0].start,
            )
            .unwrap(),
        );
        for (protocol, is_free) in [(Protocol::Official, true), (Protocol::Default, false)] {
            let (mut stage, mut steps) =
                (Stage::new(entry, entry.household().unwrap(), protocol), 0);
            let mut listener = |event| steps += usize::from(matches!(event, Event::Step { .. }));
            let mut agent = Agent::new(&mut stage, &mut listener);
            script
                .actions()
                .iter()
                .for_each(|action| agent.act(action).unwrap());
            assert!(agent.correct(0, 1) && agent.observe(&[]).contains("holding nothing"));
            assert_eq!(steps == 2, is_free);
        }
    }
}
