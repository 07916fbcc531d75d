//! Steps in English: `put the cup on the table`.

use itertools::Itertools;

use crate::world::{Action, Object, Verb};

/// A class as words.
pub fn words(class: &str) -> String {
    class.split('_').dedup().join(" ")
}

/// `the coffee table`, or `cup 2`. A handle's number means nothing to a reader.
fn name(object: &Object) -> String {
    let words = words(&object.class);
    if (2..=9).contains(&object.number) {
        format!("{words} {}", object.number)
    } else {
        format!("the {words}")
    }
}

/// Puts a name in place of each `{}`.
pub fn fill(template: &str, names: impl IntoIterator<Item = String>) -> String {
    let mut parts = template.split("{}").map(String::from);
    parts
        .next()
        .into_iter()
        .chain(
            names
                .into_iter()
                .zip(parts)
                .map(|(name, part)| name + &part),
        )
        .collect()
}

pub fn say(action: &Action, verbs: &[Verb]) -> String {
    let verb = verbs.iter().find(|verb| verb.name == action.verb);
    verb.map_or_else(
        || action.to_string(),
        |verb| fill(&verb.english, action.args.iter().map(name)),
    )
}
