//! One step of a plan, and the parser that serves plans, scripts and suites.

use std::fmt;

use super::Verb;
use crate::text;

/// A verb and the objects it takes: `[PutBack] <cup> (1) <table> (1)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Action {
    pub verb: String,
    pub args: Vec<Object>,
}

/// A class, and a number that tells its objects apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub class: String,
    pub number: u32,
}

/// An action as a script gives it, where `(1.23)` also says which node is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub action: Action,
    /// For each object, the node id after the dot.
    pub node_ids: Vec<Option<u32>>,
}

/// Why a line is not an action, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The line has no known verb.
    Verb(String),
    /// The verb is known, but its objects are wrong.
    Objects(String),
}

impl Action {
    /// Reads any common spelling of a step. Classes are not checked against a world.
    pub fn parse(line: &str, verbs: &[Verb]) -> Result<Self, ParseError> {
        Ok(Line::parse(line, verbs)?.action)
    }
}

impl Line {
    pub fn parse(line: &str, verbs: &[Verb]) -> Result<Self, ParseError> {
        let (word, rest) = split_verb(line).ok_or_else(|| {
            ParseError::Verb(
                "a step starts with a verb in brackets, as in [Walk] <table> (1)".into(),
            )
        })?;
        let verb = verbs
            .iter()
            .find(|verb| letters(&verb.name).eq(letters(word)))
            .ok_or_else(|| {
                let names = || verbs.iter().map(|verb| verb.name.as_str());
                ParseError::Verb(match text::nearest(word, names()) {
                    Some(near) => format!("unknown verb [{word}]; did you mean [{near}]?"),
                    None => format!(
                        "unknown verb [{word}]; the verbs are {}",
                        names().collect::<Vec<_>>().join(", ")
                    ),
                })
            })?;
        let (args, node_ids): (Vec<_>, _) = rest
            .split('<')
            .skip(1)
            .filter_map(object)
            .collect::<Result<_, _>>()?;
        if args.len() != verb.arity {
            let (name, arity, form) = (&verb.name, verb.arity, " <name> (1)".repeat(verb.arity));
            let objects = if arity == 1 { "object" } else { "objects" };
            return Err(ParseError::Objects(format!(
                "{name} takes {arity} {objects}, not {}; write [{name}]{form}",
                args.len()
            )));
        }
        Ok(Self {
            action: Action {
                verb: verb.name.clone(),
                args,
            },
            node_ids,
        })
    }

    /// Reads every number that has no dot as a node id.
    pub fn by_id(mut self) -> Self {
        for (id, object) in self.node_ids.iter_mut().zip(&self.action.args) {
            id.get_or_insert(object.number);
        }
        self
    }
}

impl From<Action> for Line {
    fn from(action: Action) -> Self {
        Self {
            node_ids: vec![None; action.args.len()],
            action,
        }
    }
}

/// The one spelling of a class: lower case, with underscores for spaces.
pub fn class_name(written: &str) -> String {
    written
        .split_whitespace()
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}

/// The verb and what follows it. Only a list marker and an agent's tag may come before.
fn split_verb(line: &str) -> Option<(&str, &str)> {
    let (before, rest) = line.split_once('[')?;
    let before: String = letters(before).filter(|c| !c.is_ascii_digit()).collect();
    matches!(before.as_str(), "" | "step" | "char" | "stepchar")
        .then_some(rest)?
        .split_once(']')
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars()
        .filter(|c| c.is_alphanumeric())
        .map(|c| c.to_ascii_lowercase())
}

/// Reads `name> (1)` or `name> (1.23)`. Text of another shape is not an object, and scripts may hold any.
fn object(piece: &str) -> Option<Result<(Object, Option<u32>), ParseError>> {
    let (name, rest) = piece.split_once('>')?;
    let (digits, _) = rest.trim_start().strip_prefix('(')?.split_once(')')?;
    let class = Some(class_name(name)).filter(|class| !class.is_empty())?;
    let whole = |part: &str| {
        part.trim().parse().map_err(|_| {
            ParseError::Objects(format!(
                "<{class}> needs a whole number such as (1), not ({digits})"
            ))
        })
    };
    let numbers = match digits.split_once('.') {
        Some((number, id)) => whole(number).and_then(|number| Ok((number, Some(whole(id)?)))),
        None => whole(digits).map(|number| (number, None)),
    };
    Some(numbers.map(|(number, id)| (Object { class, number }, id)))
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.verb)?;
        self.args
            .iter()
            .try_for_each(|object| write!(f, " {object}"))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "<{}> ({})", self.class, self.number)
    }
}

impl serde::Serialize for Action {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Verb(message) | Self::Objects(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for ParseError {}
