//! Worlds that a planner acts in. Nothing here knows of language models.

mod action;
pub mod bridge;
mod measures;
mod menu;
pub mod transport;
pub mod virtualhome;

use std::sync::Arc;

use crate::domain::{Domain, Knowledge, ThingId};

pub use action::{Action, Line, Object, ParseError, class_name, without_node_ids, without_remark};
pub use measures::{Measures, Split};
pub use menu::{Entry, Menu};

/// All that a planner may know of a world. Goals, node ids and hidden objects' places stay with the runner.
pub trait Environment {
    /// The actions that can be written in this world.
    fn schema(&self) -> &Schema;

    /// The actions on offer now, in a world where they change. Such a world goes on until it says that it is over.
    fn menu(&self) -> Option<Menu> {
        None
    }

    /// Some successful steps in words. A world with long episodes can answer here and leave [`Menu::steps`] empty.
    fn recall(&self, steps: &[StepId]) -> Vec<String> {
        let words = self.menu().unwrap_or_default().steps;
        let recalled = steps.iter().filter_map(|step| words.get(step.0));
        recalled.cloned().collect()
    }

    /// What the agent sees, in English: its own state, then the visible objects that `focus` names.
    fn observe(&self, focus: &[Action]) -> String;

    /// The object that a name stands for, or would if it were used now, if that is in sight.
    fn look(&self, _object: &Object) -> Option<Sight> {
        None
    }

    /// All that is in sight but rooms. What the planner has not named gets a handle that it can act on.
    fn sights(&mut self) -> Vec<(Object, Sight)> {
        Vec::new()
    }

    /// The world's description of itself, if it has one. The solver needs it.
    fn described(&mut self) -> Option<&mut dyn Described> {
        None
    }

    /// Whether an action would now be taken to learn something.
    fn gathers(&self, _action: &Action) -> bool {
        false
    }

    /// The line of a script that would do now what this action would, after the lines of the steps so far.
    fn transcribe(&self, action: &Action) -> Line {
        action.clone().into()
    }

    /// Tries an action. A failed one changes nothing.
    fn step(&mut self, action: &Action) -> Result<StepId, Failure>;

    /// The actions that take an earlier step back, starting from the present state.
    /// They are empty if the step left nothing to undo, and `None` if it cannot be undone.
    fn inverse(&mut self, step: StepId) -> Option<Vec<Action>>;

    /// Puts all but the clock back as it was before a step, which only a simulator can. False if this world cannot.
    fn restore(&mut self, _step: StepId) -> bool {
        false
    }

    /// A count that grows when the agent sees or changes something for the first time.
    fn progress(&self) -> usize;

    /// The part of that count which is not mere seeing.
    fn milestones(&self) -> usize {
        self.progress()
    }

    /// Whether the world has ended the episode, so that the planner need not go on.
    fn is_over(&self) -> bool {
        false
    }
}

/// A world that says what its actions need and do, and what the agent knows of it.
pub trait Described {
    fn domain(&self) -> Arc<Domain>;

    /// What the agent has seen, and nothing else.
    fn knowledge(&self) -> Knowledge;

    /// An action on things of the knowledge. There is none on a thing that is only supposed.
    fn action(&mut self, verb: &str, things: &[ThingId]) -> Option<Action>;

    /// The thing that a name has been tied to.
    fn thing(&self, object: &Object) -> Option<ThingId>;
}

/// What the agent sees of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sight {
    /// Within reach.
    pub near: bool,
    pub held: bool,
    /// In the words of [`Schema::states`].
    pub states: Vec<String>,
}

/// Names a successful step, for [`Environment::inverse`]. A later step has a higher number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepId(pub usize);

/// Why a step failed, in English and in the planner's own names for things.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(pub String);

/// Verbs over classes of objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    pub verbs: Vec<Verb>,
    /// The classes of the rooms, sorted.
    pub rooms: Vec<String>,
    /// Every other class in the world, hidden or not, sorted.
    pub objects: Vec<String>,
    /// The states that an object can be in.
    pub states: Vec<String>,
    /// Whether the number in `<cup> (2)` only tells a plan's cups apart. Otherwise it says which cup is meant.
    pub numbers_are_labels: bool,
}

impl Schema {
    /// The rooms, and then the other classes.
    pub fn classes(&self) -> impl Iterator<Item = &String> {
        self.rooms.iter().chain(&self.objects)
    }
}

/// One row of a world's action table.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Verb {
    /// As written in a plan: `PutBack`.
    pub name: String,
    /// How many objects it takes.
    pub arity: usize,
    /// A few words for the prompt, where the name alone would mislead.
    pub hint: Option<String>,
    /// The step in English, with `{}` for each object: `put {} on {}`.
    pub english: String,
}
