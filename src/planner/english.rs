//! Steps in English: `put the cup on the table`.

use crate::world::{Action, Object, Verb};

/// A class as words.
pub fn words(class: &str) -> String {
    class.replace('_', " ")
}

/// `the coffee table`, or `cup 2`.
fn name(object: &Object) -> String {
    let words = words(&object.class);
    if object.number == 1 { format!("the {words}") } else { format!("{words} {}", object.number) }
}

/// Puts a name in place of each `{}`.
pub fn fill(template: &str, names: impl IntoIterator<Item = String>) -> String {
    let mut parts = template.split("{}").map(String::from);
    parts.next().into_iter().chain(names.into_iter().zip(parts).map(|(name, part)| name + &part)).collect()
}

pub fn say(action: &Action, verbs: &[Verb]) -> String {
    let verb = verbs.iter().find(|verb| verb.name == action.verb);
    verb.map_or_else(|| action.to_string(), |verb| fill(&verb.english, action.args.iter().map(name)))
}
