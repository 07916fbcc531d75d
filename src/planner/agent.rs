//! A planner's body: the world it acts in, and the record of what it did there.

use super::Event;
use crate::world::{Action, Environment, Failure, Need, Object, Schema, Sight, StepId};

pub struct Agent<'a> {
    world: &'a mut dyn Environment,
    listener: &'a mut dyn FnMut(Event),
    /// The successful steps that have not been taken back.
    trail: Vec<(Action, StepId)>,
    corrections: usize,
}

impl<'a> Agent<'a> {
    /// `listener` hears of each event as it happens.
    pub fn new(world: &'a mut dyn Environment, listener: &'a mut dyn FnMut(Event)) -> Self {
        Self { world, listener, trail: Vec::new(), corrections: 0 }
    }

    pub fn schema(&self) -> &Schema {
        self.world.schema()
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

    pub fn affords(&self, verb: &str, position: usize, class: &str) -> bool {
        self.world.affords(verb, position, class)
    }

    pub fn need(&mut self, action: &Action) -> Need {
        self.world.need(action)
    }

    pub fn is_over(&self) -> bool {
        self.world.is_over()
    }

    /// The successful steps that have not been taken back.
    pub fn history(&self) -> Vec<Action> {
        self.trail.iter().map(|(action, _)| action.clone()).collect()
    }

    pub fn record(&mut self, event: Event) {
        (self.listener)(event);
    }

    pub fn note(&mut self, note: String) {
        self.record(Event::Noted { note });
    }

    pub fn act(&mut self, action: &Action) -> Result<(), Failure> {
        let step = self.step(action, false)?;
        self.trail.push((action.clone(), step));
        Ok(())
    }

    /// Spends a correction, unless `limit` have been spent, and takes back all but the first `keep` steps by real
    /// actions, as far as that works.
    pub fn correct(&mut self, keep: usize, limit: usize) -> bool {
        if self.corrections >= limit {
            return false;
        }
        self.corrections += 1;
        let abandoned = self.trail.split_off(keep);
        self.record(Event::Corrected { back: abandoned.len() });
        for (action, step) in abandoned.into_iter().rev() {
            let inverse = self.world.inverse(step);
            if !inverse.is_some_and(|inverse| inverse.iter().all(|action| self.step(action, true).is_ok())) {
                self.record(Event::NotUndone { action: action.to_string() });
            }
        }
        true
    }

    fn step(&mut self, action: &Action, undo: bool) -> Result<StepId, Failure> {
        let outcome = self.world.step(action);
        self.record(Event::step(action, &outcome, undo));
        outcome
    }
}
