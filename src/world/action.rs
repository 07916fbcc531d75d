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

    /// Reads what a model wrote, which may have other words among the objects. Those are returned too.
    pub fn salvage(line: &str, verbs: &[Verb]) -> Result<(Self, Option<String>), ParseError> {
        let (line, stray) = Line::salvage(line, verbs)?;
        Ok((line.action, stray))
    }
}

impl Line {
    pub fn parse(line: &str, verbs: &[Verb]) -> Result<Self, ParseError> {
        match Self::salvage(line, verbs)? {
            (line, None) => Ok(line),
            (_, Some(stray)) => Err(ParseError::Objects(format!(
                "\"{stray:.80}\" is no part of the step; write one step a line, and # before a remark"
            ))),
        }
    }

    fn salvage(line: &str, verbs: &[Verb]) -> Result<(Self, Option<String>), ParseError> {
        let (word, rest) = split_verb(without_remark(line))?;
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
        let (objects, stray) = split_objects(rest)?;
        let (args, node_ids): (Vec<_>, _) = objects.into_iter().unzip();
        if args.len() != verb.arity {
            let (name, arity, form) = (&verb.name, verb.arity, " <name> (1)".repeat(verb.arity));
            let objects = if arity == 1 { "object" } else { "objects" };
            return Err(ParseError::Objects(format!(
                "{name} takes {arity} {objects}, not {}; write [{name}]{form}",
                args.len()
            )));
        }
        let action = Action {
            verb: verb.name.clone(),
            args,
        };
        Ok((Self { action, node_ids }, stray))
    }

    /// Each object, with its node id if it has one.
    pub fn objects(&self) -> impl Iterator<Item = (&Object, Option<u32>)> {
        self.action.args.iter().zip(self.node_ids.iter().copied())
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
    text::nfc(written)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}

/// A recorded step as its plan wrote it: `[Walk] <cup> (1)` for `[Walk] <cup> (1.23)`.
pub fn without_node_ids(step: &str) -> String {
    let label_only = |piece: &str| match split_object(piece) {
        Some((class, digits, rest)) if let Some((label, _)) = digits.split_once('.') => {
            format!("{class}> ({label}){rest}")
        }
        _ => piece.into(),
    };
    step.split('<')
        .map(label_only)
        .collect::<Vec<_>>()
        .join("<")
}

/// A line up to its remark, which starts at a `#` that is no part of a name. Of `2. # later`, nothing is left.
pub fn without_remark(line: &str) -> &str {
    let mut is_in_name = false;
    for (at, c) in line.char_indices() {
        match c {
            '<' | '>' => is_in_name = c == '<',
            '#' if is_in_name => {}
            '#' if character_after_marker(&line[..at]).is_some() => return "",
            '#' => return &line[..at],
            _ => {}
        }
    }
    line
}

/// The verb and what follows it. Only a list marker and an agent's tag may come before.
fn split_verb(line: &str) -> Result<(&str, &str), ParseError> {
    let no_verb = || {
        ParseError::Verb("a step starts with a verb in brackets, as in [Walk] <table> (1)".into())
    };
    let (before, rest) = line.split_once('[').ok_or_else(no_verb)?;
    let character = character_after_marker(before).ok_or_else(no_verb)?;
    if character.chars().any(|digit| digit != '0') {
        return Err(ParseError::Verb(format!(
            "the step is for <char{character}>, but there is only one character, <char0>"
        )));
    }
    rest.split_once(']').ok_or_else(no_verb)
}

/// If the text is only a list marker and an agent's tag, each of which may be absent: the digits of that tag.
fn character_after_marker(text: &str) -> Option<String> {
    let words: String = letters(text).collect();
    let (marker, character) = words.split_once("char").unwrap_or((&words, ""));
    let is_digit = |c: char| c.is_ascii_digit();
    let is_marker = matches!(marker.trim_matches(is_digit), "" | "step");
    (is_marker && character.chars().all(is_digit) && !may_strike_out(text))
        .then(|| character.into())
}

/// Whether it has signs beyond those of lists and quotations. Any other may be some language's mark of a comment.
fn may_strike_out(text: &str) -> bool {
    let is_layout = |c: char| c.is_whitespace() || ".,:()<>-–*•+`'\"".contains(c);
    text.contains("--") || text.contains(|c: char| !c.is_alphanumeric() && !is_layout(c))
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars()
        .filter(|c| c.is_alphanumeric())
        .map(|c| c.to_ascii_lowercase())
}

/// An object, and the node id after its dot.
type Named = (Object, Option<u32>);

/// The objects in what follows a verb, and its other text if that may mean something.
fn split_objects(text: &str) -> Result<(Vec<Named>, Option<String>), ParseError> {
    let mut pieces = text.split('<');
    let mut other_text = pieces.next().unwrap_or_default().to_owned();
    let mut objects = Vec::new();
    let mut is_struck_out = false;
    for piece in pieces {
        match split_object(piece) {
            Some((class, digits, rest)) => {
                is_struck_out |= may_strike_out(&other_text);
                objects.push(object(class, digits)?);
                other_text += rest;
            }
            None => other_text += &format!("<{piece}"),
        }
    }
    let is_stray = is_struck_out || has_words(&other_text);
    Ok((objects, is_stray.then(|| other_text.trim().into())))
}

/// The class, the text in parentheses and the rest of `name> (1) ...`.
fn split_object(piece: &str) -> Option<(String, &str, &str)> {
    let (name, rest) = piece.split_once('>')?;
    let (digits, rest) = rest.trim_start().strip_prefix('(')?.split_once(')')?;
    let class = class_name(name);
    (!class.is_empty()).then_some((class, digits, rest))
}

/// `digits` is `1` or `1.23`.
fn object(class: String, digits: &str) -> Result<Named, ParseError> {
    let whole = |part: &str| {
        part.trim().parse().map_err(|_| {
            ParseError::Objects(format!(
                "<{class}> needs a whole number such as (1), not ({digits})"
            ))
        })
    };
    let (number, id) = match digits.split_once('.') {
        Some((number, id)) => (whole(number)?, Some(whole(id)?)),
        None => (whole(digits)?, None),
    };
    Ok((Object { class, number }, id))
}

/// Whether the text is more than punctuation and VirtualHome's line number, such as `[3]`.
fn has_words(text: &str) -> bool {
    let text = text.trim_matches(|c: char| !c.is_alphanumeric() && !"[]".contains(c));
    let bracketed = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    let is_line_number = bracketed.is_some_and(|number| number.parse::<u32>().is_ok());
    text.contains(char::is_alphanumeric) && !is_line_number
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.verb)?;
        self.args
            .iter()
            .try_for_each(|object| write!(f, " {object}"))
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.action.verb)?;
        self.objects().try_for_each(|(object, id)| match id {
            Some(id) => write!(f, " <{}> ({}.{id})", object.class, object.number),
            None => write!(f, " {object}"),
        })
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
