//! The actions on offer in a world where they change from one decision to the next.

use super::transport::Situation;
use super::{Action, Object, StepId};

/// Walks to where a step began. With its object, it cannot be an entry of a menu.
const RETURN: &str = "Return";

#[derive(Clone, Debug, Default)]
pub struct Menu {
    /// The kind of world, such as `transport`. Policies are written for one kind.
    pub world: String,
    /// The world's rules in the first person, alike in all its episodes.
    pub briefing: String,
    pub goal: String,
    /// All that the agent knows, at length.
    pub state: String,
    /// What matters for this decision, in short sentences. Those that change least come first.
    pub facts: Vec<String>,
    pub entries: Vec<Entry>,
    /// Whether the briefing names every [`Entry::brief`] that can occur, so that a prompt need not list them.
    pub is_briefed: bool,
    /// The entry that an outside policy would take, if one is driving.
    pub proposal: Option<usize>,
    /// Each successful step in words, at the index of its [`StepId`](super::StepId).
    pub steps: Vec<String>,
    /// What the texts were made from, for scripts.
    pub situation: Option<Situation>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub action: Action,
    /// In full: `grasp the target <apple> (14078522)`.
    pub text: String,
    /// What goes on from "I": `grab a nearby target`. Of entries that read alike, the cheapest is meant.
    pub brief: String,
    /// In the world's own unit.
    pub cost: u32,
    /// Whether it is done to learn something.
    pub gathers: bool,
}

impl Entry {
    /// An entry whose action is the verb `id` alone, and whose text goes on from "I".
    pub fn new(id: &str, text: &str) -> Self {
        let action = Action {
            verb: id.into(),
            args: Vec::new(),
        };
        Self {
            action,
            text: text.into(),
            brief: text.into(),
            cost: 0,
            gathers: false,
        }
    }
}

impl Menu {
    /// The frames used, in a world that counts them.
    pub fn clock(&self) -> Option<u32> {
        self.situation.as_ref().map(|situation| situation.clock)
    }
}

impl StepId {
    /// The action that walks to where this step began.
    pub(super) fn way_back(self) -> Action {
        Action {
            verb: RETURN.into(),
            args: vec![Object {
                class: "step".into(),
                number: self.0 as u32,
            }],
        }
    }

    /// The step whose [`Self::way_back`] an action is.
    pub(super) fn returned_to(action: &Action) -> Option<Self> {
        action
            .args
            .first()
            .filter(|_| action.verb == RETURN)
            .map(|step| Self(step.number as usize))
    }
}
