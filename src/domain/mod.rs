//! How a world describes itself, and a solver that finds steps from that description.
//!
//! Nothing here reads a file, asks a model or acts in a world. A [`Domain`] says what never changes: the operators,
//! and the words in which goals are written. [`Knowledge`] says what the agent believes now.

mod fact;
mod ground;
mod knowledge;
mod search;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use fact::{Fact, Literal, Pattern, ThingId};
pub use ground::Step;
pub use knowledge::{Acquaintance, Knowledge, Lookout, Thing};
pub use search::{Plan, Solver};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Domain {
    pub operators: Vec<Operator>,
    /// What a goal program can ask for.
    pub functions: Vec<Function>,
    /// The states that can be seen, by their adjectives: `closed` is `not open x`.
    pub states: BTreeMap<String, Pattern>,
    /// The predicates that pick a thing out by another, by their prepositions, as in `lamp on desk`.
    pub prepositions: BTreeMap<String, String>,
    /// Kinds of things that such worlds tell apart, whether or not this one has them.
    #[serde(default)]
    pub kinds: Vec<String>,
    /// What people call the whole world. To be in it says nothing of a thing.
    #[serde(default)]
    pub names: Vec<String>,
    /// The predicates that say where a thing is, the most telling first, each with its preposition.
    pub locations: Vec<(String, String)>,
    /// Why a condition rules an action out, with `{}` for each thing: `{} cannot be picked up`.
    /// The key is the condition without its variables.
    pub obstacles: BTreeMap<String, String>,
}

/// One way to use a verb. A verb may have several.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Operator {
    /// Verbs that do the same. The solver uses the first.
    pub verbs: Vec<String>,
    /// The variables that are the action's objects.
    pub takes: Vec<String>,
    /// Filter conditions. They must hold already, and they bind the variables that the goal leaves open.
    pub given: Vec<Pattern>,
    /// Preconditions, which the solver may bring about first.
    pub needs: Vec<Pattern>,
    /// More preconditions: the second pattern must hold for each match of the first.
    pub needs_each: Vec<(Pattern, Pattern)>,
    /// Primary effects, the only ones for which the solver takes the action.
    pub achieves: Vec<Pattern>,
    /// Side effects. An unbound variable in a negative one stands for every thing.
    pub causes: Vec<Pattern>,
    /// What to make true again if the action was only a means, as a cupboard is closed after a search.
    pub tidy: Option<Pattern>,
}

/// A goal with the words that programs have for it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// The ways to write it, with `{}` for each thing: `put {} onto {}`.
    pub english: Vec<String>,
    /// Its variables stand for those things, in order.
    pub goal: Pattern,
    /// A deed, such as reading or washing, is done even if its goal holds, and is met once its step has succeeded.
    #[serde(default)]
    pub is_deed: bool,
}

impl Domain {
    /// The fact that says what a thing is on or in, with its preposition.
    pub fn location<'a>(
        &'a self,
        thing: ThingId,
        knowledge: &'a Knowledge,
    ) -> Option<(&'a str, &'a Fact)> {
        self.locations.iter().find_map(|(predicate, preposition)| {
            let fact = knowledge.facts_about(predicate, &[thing]).next()?;
            Some((preposition.as_str(), fact))
        })
    }
}
