//! A planner's body: the world it acts in, and the record of what it did there.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{Event, Memory};
use crate::domain::Knowledge;
use crate::world::{Action, Described, Environment, Failure, Menu, Object, Schema, Sight, StepId};

pub struct Agent<'a> {
    world: &'a mut dyn Environment,
    listener: &'a mut dyn FnMut(Event),
    /// The successful steps that have not been taken back.
    trail: Vec<(Action, StepId)>,
    corrections: usize,
    /// The last action that was tried, and whether it was to learn something.
    attempt: Option<(Action, bool)>,
    /// What earlier tasks in this world have left for this one.
    pub memory: Memory,
}

/// How to go back to a checkpoint. The history is always cut back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rollback {
    /// The world stays as it is
    InPlace,
    /// The agent walks to the checkpoint's place
    WalkBack,
    /// The simulator puts the world and the agent's knowledge back; the results say so
    Restore,
}

impl<'a> Agent<'a> {
    /// `listener` hears of each event as it happens.
    pub fn new(world: &'a mut dyn Environment, listener: &'a mut dyn FnMut(Event)) -> Self {
        Self {
            world,
            listener,
            trail: Vec::new(),
            corrections: 0,
            attempt: None,
            memory: Memory::default(),
        }
    }

    pub fn schema(&self) -> &Schema {
        self.world.schema()
    }

    pub fn menu(&self) -> anyhow::Result<Menu> {
        self.world
            .menu()
            .context("this method needs a world with a menu, such as that of the suite `transport`")
    }

    pub fn progress(&self) -> usize {
        self.world.progress()
    }

    pub fn milestones(&self) -> usize {
        self.world.milestones()
    }

    pub fn observe(&self, focus: &[Action]) -> String {
        self.world.observe(focus)
    }

    pub fn look(&self, object: &Object) -> Option<Sight> {
        self.world.look(object)
    }

    pub fn sights(&mut self) -> Vec<(Object, Sight)> {
        self.world.sights()
    }

    pub fn described(&mut self) -> anyhow::Result<&mut dyn Described> {
        let world = self.world.described();
        world.context("the solver needs a world that describes its actions, as a house does")
    }

    pub fn knowledge(&mut self) -> anyhow::Result<Knowledge> {
        Ok(self.described()?.knowledge())
    }

    pub fn is_over(&self) -> bool {
        self.world.is_over()
    }

    /// The successful steps that have not been taken back.
    pub fn history(&self) -> Vec<Action> {
        self.trail
            .iter()
            .map(|(action, _)| action.clone())
            .collect()
    }

    /// One of them.
    pub fn done(&self, index: usize) -> Option<&Action> {
        self.trail.get(index).map(|(action, _)| action)
    }

    /// The last `count` of them in words, in a world with a menu.
    pub fn recall(&self, count: usize) -> Vec<String> {
        let last = &self.trail[self.trail.len().saturating_sub(count)..];
        let steps: Vec<_> = last.iter().map(|&(_, step)| step).collect();
        self.world.recall(&steps)
    }

    /// The same steps, as the world knows them.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = StepId> + ExactSizeIterator {
        self.trail.iter().map(|&(_, step)| step)
    }

    /// The last action tried since the last call, and whether it was to learn something.
    pub fn take_attempt(&mut self) -> Option<(Action, bool)> {
        self.attempt.take()
    }

    pub fn record(&mut self, event: Event) {
        (self.listener)(event);
    }

    pub fn note(&mut self, note: String) {
        self.record(Event::Noted { note });
    }

    pub fn act(&mut self, action: &Action) -> Result<(), Failure> {
        self.attempt = Some((action.clone(), self.world.gathers(action)));
        let step = self.step(action, false)?;
        self.trail.push((action.clone(), step));
        Ok(())
    }

    /// Has the history show the steps after the first `keep` as one action, or not at all. Only the last of them can
    /// then be taken back.
    pub(super) fn retell(&mut self, keep: usize, action: Option<&Action>) {
        let last = self.trail.drain(keep..).next_back().map(|(_, step)| step);
        self.trail.extend(action.cloned().zip(last));
    }

    /// Spends a correction, unless `limit` have been spent, and takes back all but the first `keep` steps by real
    /// actions, as far as that works.
    pub fn correct(&mut self, keep: usize, limit: usize) -> bool {
        if self.corrections >= limit {
            return false;
        }
        self.corrections += 1;
        let abandoned = self.trail.split_off(keep.min(self.trail.len()));
        self.record(Event::Corrected {
            back: abandoned.len(),
        });
        abandoned
            .iter()
            .rev()
            .for_each(|(action, step)| self.undo(action, *step));
        true
    }

    /// Forgets all but the first `keep` steps, and goes back to where the next one began.
    pub fn roll_back(&mut self, keep: usize, mode: Rollback) -> anyhow::Result<()> {
        let abandoned = self.trail.split_off(keep.min(self.trail.len()));
        match (mode, abandoned.first()) {
            (Rollback::InPlace, _) | (_, None) => {}
            (Rollback::WalkBack, Some((action, step))) => self.undo(action, *step),
            (Rollback::Restore, Some((_, step))) => {
                ensure!(self.world.restore(*step), "this world cannot be restored")
            }
        }
        Ok(())
    }

    fn undo(&mut self, action: &Action, step: StepId) {
        let inverse = self.world.inverse(step);
        if !inverse
            .is_some_and(|inverse| inverse.iter().all(|action| self.step(action, true).is_ok()))
        {
            self.record(Event::NotUndone {
                action: action.to_string(),
            });
        }
    }

    fn step(&mut self, action: &Action, undo: bool) -> Result<StepId, Failure> {
        let observation = self.observe(std::slice::from_ref(action));
        let line = self.world.transcribe(action);
        let outcome = self.world.step(action);
        self.record(Event::step(&line, &outcome, undo, Some(observation)));
        outcome
    }
}
