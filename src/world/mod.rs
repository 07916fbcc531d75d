//! Worlds that a planner acts in. Nothing here knows of language models.

mod action;
pub mod bridge;
mod measures;
mod menu;
pub mod transport;
pub mod virtualhome;

pub use action::{Action, Line, Object, ParseError, class_name};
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

    /// Whether the object at this position of a verb can be of this class, whatever the state of the world.
    fn affords(&self, _verb: &str, _position: usize, _class: &str) -> bool {
        true
    }

    /// What the agent, knowing its own skills and what it sees, must do before an action.
    fn need(&mut self, _action: &Action) -> Need {
        Need::Nothing
    }

    /// Whether an action would now be taken to learn something.
    fn gathers(&self, _action: &Action) -> bool {
        false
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// As far as the agent can tell, the action will work.
    Nothing,
    First(Action),
    /// What the action is for is already true.
    Met,
    /// Nothing that the agent can do will make it work.
    Never(Failure),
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
    /// For the verbs that a task can be about.
    pub effect: Option<Effect>,
}

/// What is true after a verb.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Effect {
    /// With `{}` for each object: `{}: on the {}`.
    pub english: String,
    /// The question that it answers, with `{}` if that is one about its first object: `where {} is`.
    pub settles: String,
    /// Bringing it about spoils no effect of a lower order.
    pub order: u8,
}
