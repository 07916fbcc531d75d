//! Facts about things, and patterns of facts.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A thing's position in [`Knowledge::things`](super::Knowledge::things).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThingId(pub usize);

/// A predicate and its arguments, of which there may be any number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fact<T = ThingId> {
    pub predicate: String,
    pub args: Vec<T>,
}

/// A fact or its negation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal<T = ThingId> {
    pub fact: Fact<T>,
    pub is_positive: bool,
}

/// A literal over variables, written `inside x y` or `not open x`.
pub type Pattern = Literal<String>;

/// The thing that each variable stands for.
pub(super) type Binding<'a> = BTreeMap<&'a str, ThingId>;

impl Fact {
    pub fn new(predicate: &str, args: &[ThingId]) -> Self {
        Self {
            predicate: predicate.into(),
            args: args.into(),
        }
    }

    /// A fact that lacks its last arguments stands for every fact that starts as it does.
    pub fn covers(&self, other: &Self) -> bool {
        self.predicate == other.predicate && other.args.starts_with(&self.args)
    }
}

impl From<Fact> for Literal {
    fn from(fact: Fact) -> Self {
        Self {
            fact,
            is_positive: true,
        }
    }
}

impl Literal {
    pub fn negated(&self) -> Self {
        Self {
            fact: self.fact.clone(),
            is_positive: !self.is_positive,
        }
    }
}

impl Pattern {
    /// The literal with these things in place of the variables, in order.
    pub fn about(&self, things: &[ThingId]) -> Literal {
        Literal {
            fact: Fact::new(&self.fact.predicate, things),
            is_positive: self.is_positive,
        }
    }

    /// The pattern as it is written, without its variables.
    pub fn head(&self) -> String {
        let negation = if self.is_positive { "" } else { "not " };
        format!("{negation}{}", self.fact.predicate)
    }

    /// The things of the leading variables, as far as they are bound.
    pub(super) fn bound(&self, binding: &Binding) -> Vec<ThingId> {
        let variables = self.fact.args.iter();
        variables
            .map_while(|variable| binding.get(variable.as_str()).copied())
            .collect()
    }

    pub(super) fn ground(&self, binding: &Binding) -> Literal {
        self.about(&self.bound(binding))
    }

    /// Extends a binding so that the pattern's fact becomes `fact`, if it can.
    pub(super) fn unify<'a>(&'a self, fact: &Fact, binding: &Binding<'a>) -> Option<Binding<'a>> {
        if self.fact.predicate != fact.predicate {
            return None;
        }
        let mut binding = binding.clone();
        for (variable, &thing) in self.fact.args.iter().zip(&fact.args) {
            if *binding.entry(variable).or_insert(thing) != thing {
                return None;
            }
        }
        Some(binding)
    }
}

impl std::str::FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut words = text.split_whitespace().map(String::from).peekable();
        let is_positive = words.next_if_eq("not").is_none();
        let predicate = words.next().ok_or("a pattern starts with a predicate")?;
        let args = words.collect();
        Ok(Self {
            fact: Fact { predicate, args },
            is_positive,
        })
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
