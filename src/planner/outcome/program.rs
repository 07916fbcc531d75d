//! Goal programs: their grammar, which the domain fills in, and their parser.
//!
//! They are written in a narrow English, since small models read a request far better into that than into code.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, chain};

use super::phrase::{Phrase, Vocabulary};
use crate::domain::{Domain, Function, Pattern};
use crate::planner::any_of;

const INDENT: &str = "    ";

/// A program ends with the reply, or with an empty line.
pub const END: &str = "\n\n";

/// One thing that an instruction asks for.
#[derive(Clone, Debug)]
pub struct Clause {
    pub text: String,
    pub meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Achieve(Call),
    /// No step of the task may bring it about.
    Never(Call),
    /// The things go where they were before they were moved.
    MoveBack(Phrase),
    Ask(Question),
    If {
        test: Test,
        then: Vec<Clause>,
        otherwise: Vec<Clause>,
    },
    /// It asks for what no function does.
    Cannot,
    Unclear,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub function: Function,
    pub args: Vec<Phrase>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Where(Phrase),
    HowMany(Phrase),
    Which(Phrase),
    Whether(Test),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub is_negated: bool,
    /// Without one, the test is whether there is such a thing.
    pub state: Option<Pattern>,
    pub phrase: Phrase,
}

/// The language's own lines, with `{}` for what follows.
const NEVER: &str = "never {}";
const MOVE_BACK: [&str; 2] = ["put {} back", "put back {}"];
const WHERE: [&str; 2] = ["tell where {} is", "tell where {} are"];
const HOW_MANY: &str = "tell how many {}";
const WHICH: &str = "tell which {}";
const WHAT: &str = "tell what is {}";
const WHETHER: &str = "tell whether {}";
const CANNOT: &str = "cannot {}";
const EMPTY: &str = "empty";
const UNCLEAR: &str = "do nothing";

/// The regular expression of a domain's programs. Only the nouns are free.
pub fn grammar(domain: &Domain) -> String {
    let phrase = r"[\p{L}0-9][\p{L}0-9 _'\-]{0,90}";
    let with = |form: &str, inner: &str| form.split("{}").map(regex_syntax::escape).join(inner);
    let forms = domain
        .functions
        .iter()
        .flat_map(|function| &function.english);
    let call = format!("({})", forms.map(|form| with(form, phrase)).format("|"));
    let states = any_of(domain.states.keys());
    let prepositions = any_of(domain.prepositions.keys());
    let test = format!("{phrase} (is|are) (not )?({states}|{EMPTY}|{prepositions} {phrase})");
    let test = format!("(there (is|are) {phrase}|{test})");
    let own = chain!(MOVE_BACK, WHERE, [HOW_MANY, WHICH, WHAT, CANNOT, UNCLEAR]);
    let own = own.map(|form| with(form, phrase)).join("|");
    let line = format!(
        "({call}|{}|{}|{})",
        with(NEVER, &call),
        with(WHETHER, &test),
        own
    );
    let block = format!(r"(\n{INDENT}{line})+");
    let clause = format!(r"({line}|(if|unless) {test}:{block}(\nelse:{block})?)");
    format!(r"{clause}(\n{clause})*({END})?")
}

/// Reads a program. Its nouns are not checked against the world.
pub fn parse(text: &str, words: Vocabulary) -> Result<Vec<Clause>> {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .peekable();
    let mut clauses = Vec::new();
    while let Some(line) = lines.next() {
        let Some((keyword @ ("if" | "unless"), test)) = line.trim().split_once(' ') else {
            clauses.extend(statement(line.trim(), words)?);
            continue;
        };
        let mut test = parse_test(test.trim_end_matches(':'), words)?;
        test.is_negated ^= keyword == "unless";
        let then = block(&mut lines, words)?;
        let otherwise = match lines.next_if(|line| line.trim() == "else:") {
            Some(_) => block(&mut lines, words)?,
            None => Vec::new(),
        };
        clauses.push(Clause {
            text: line.trim().into(),
            meaning: Meaning::If {
                test,
                then,
                otherwise,
            },
        });
    }
    ensure!(!clauses.is_empty(), "the program is empty");
    if !clauses.iter().all(Clause::is_idle) {
        clauses.retain(|clause| !clause.is_idle());
    }
    Ok(clauses)
}

fn block<'a>(
    lines: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
    words: Vocabulary,
) -> Result<Vec<Clause>> {
    let indented = lines.peeking_take_while(|line| line.starts_with(char::is_whitespace));
    let mut clauses: Vec<_> = indented
        .map(|line| statement(line.trim(), words))
        .flatten_ok()
        .try_collect()?;
    ensure!(
        !clauses.is_empty(),
        "`if` and `else` need an indented line after them"
    );
    clauses.retain(|clause| !clause.is_idle());
    Ok(clauses)
}

/// A line gives several clauses if it lists several things.
fn statement(line: &str, words: Vocabulary) -> Result<Vec<Clause>> {
    let inner = |form: &str| fillings(form, line).pop()?.pop();
    let meanings = if line == UNCLEAR {
        vec![Meaning::Unclear]
    } else if inner(CANNOT).is_some() {
        vec![Meaning::Cannot]
    } else if let Some(call) = inner(NEVER) {
        calls(call, words)?.map(Meaning::Never).collect()
    } else if let Some(things) = MOVE_BACK.into_iter().find_map(inner) {
        words
            .phrases(things)
            .into_iter()
            .map(Meaning::MoveBack)
            .collect()
    } else if let Some(things) = WHERE.into_iter().find_map(inner) {
        words
            .phrases(things)
            .into_iter()
            .map(Question::Where)
            .map(Meaning::Ask)
            .collect()
    } else if let Some(things) = inner(HOW_MANY) {
        vec![Meaning::Ask(Question::HowMany(asked_about(things, words)?))]
    } else if let Some(things) = inner(WHICH) {
        vec![Meaning::Ask(Question::Which(asked_about(things, words)?))]
    } else if let Some(claim) = inner(WHAT) {
        let things = asked_about(&format!("things are {claim}"), words)?;
        vec![Meaning::Ask(Question::Which(things))]
    } else if let Some(test) = inner(WHETHER) {
        vec![Meaning::Ask(Question::Whether(parse_test(test, words)?))]
    } else {
        calls(line, words)?.map(Meaning::Achieve).collect_vec()
    };
    let clause = |meaning| Clause {
        text: line.into(),
        meaning,
    };
    Ok(meanings.into_iter().map(clause).collect())
}

/// Every way to fill the `{}` of a form so that it becomes `text`.
fn fillings<'a>(form: &str, text: &'a str) -> Vec<Vec<&'a str>> {
    let Some((start, rest)) = form.split_once("{}") else {
        return Vec::from_iter((form == text).then(Vec::new));
    };
    let Some(text) = text.strip_prefix(start) else {
        return Vec::new();
    };
    let ends = (1..=text.len()).filter(|&end| text.is_char_boundary(end));
    let fill = |end| {
        let (first, others) = text.split_at(end);
        fillings(rest, others)
            .into_iter()
            .map(move |others| [vec![first], others].concat())
    };
    ends.flat_map(fill).collect()
}

fn calls(text: &str, words: Vocabulary) -> Result<impl Iterator<Item = Call>> {
    let forms = || {
        let functions = words.domain.functions.iter();
        functions.flat_map(|function| function.english.iter().map(move |form| (function, form)))
    };
    let readings = forms().flat_map(|(function, form)| {
        let fillings = fillings(form, text).into_iter();
        fillings.map(move |args| (function, form, args))
    });
    // The form with more words of its own wins. Then the last preposition starts the target, unless it only says
    // which room that is in: `put thing on rack in washer`, but `put soap on sink in kitchen`.
    let best = readings.max_by_key(|(_, form, args)| {
        let target = args.last().copied().unwrap_or_default();
        (
            form.find("{}"),
            form.len(),
            !words.is_room(target),
            Reverse(target.len()),
        )
    });
    let Some((function, _, args)) = best else {
        bail!(
            "`{text}` has none of the forms {}",
            forms().map(|(_, form)| form).format(", ")
        );
    };
    let mut lists = args.iter().map(|text| words.phrases(text)).collect_vec();
    // In `put all things onto desk except keys`, the keys are not a desk.
    if let [subjects, targets] = &mut lists[..]
        && let [target] = &mut targets[..]
        && !target.count.is_all()
    {
        let except = std::mem::take(&mut target.except);
        subjects
            .iter_mut()
            .for_each(|subject| subject.except.extend(except.clone()));
    }
    ensure!(
        lists.iter().all(|list| !list.is_empty()),
        "`{text}` lacks a thing"
    );
    let function = function.clone();
    Ok(lists
        .into_iter()
        .multi_cartesian_product()
        .map(move |args| Call {
            function: function.clone(),
            args,
        }))
}

fn one_phrase(text: &str, words: Vocabulary) -> Result<Phrase> {
    let phrase = words.phrases(text).into_iter().exactly_one();
    phrase
        .ok()
        .with_context(|| format!("`{text}` must name one sort of thing"))
}

/// Reads `eggs`, `eggs there are in fridge` or `lights are on`.
fn asked_about(text: &str, words: Vocabulary) -> Result<Phrase> {
    let text = text.replace(" there", "");
    let text = text.trim_end_matches(" are");
    let Ok(Test {
        mut phrase,
        state,
        is_negated,
    }) = parse_test(text, words)
    else {
        return one_phrase(text, words);
    };
    ensure!(
        state.is_some() || !is_negated,
        "`{text}` must say where the things are"
    );
    if let Some(mut state) = state {
        state.is_positive ^= is_negated;
        phrase.state = Some(state);
    }
    Ok(phrase)
}

/// Reads `oven is not on`, `milk is in fridge` or `there is no milk in fridge`.
fn parse_test(text: &str, words: Vocabulary) -> Result<Test> {
    let halves = text.split_once(" is ").or(text.split_once(" are "));
    let (subject, claim) =
        halves.with_context(|| format!("`{text}` is no test such as `door is open`"))?;
    let denied = claim.strip_prefix("not ").or(claim.strip_prefix("no "));
    let claim = denied.unwrap_or(claim);
    let state = words.domain.states.get(claim).cloned();
    let things = match subject {
        "there" => claim.into(),
        _ if claim == EMPTY => format!("thing in {subject}"),
        _ if state.is_some() => subject.into(),
        _ => format!("{subject} {claim}"),
    };
    Ok(Test {
        is_negated: denied.is_some() != (claim == EMPTY),
        state,
        phrase: one_phrase(&things, words)?,
    })
}

impl Clause {
    /// Beside other clauses, or as a branch, `do nothing` says just that.
    fn is_idle(&self) -> bool {
        self.meaning == Meaning::Unclear
    }

    /// Its own phrases, without those of its branches.
    pub fn phrases_mut(&mut self) -> &mut [Phrase] {
        use Question::*;
        match &mut self.meaning {
            Meaning::Achieve(call) | Meaning::Never(call) => &mut call.args,
            Meaning::MoveBack(phrase)
            | Meaning::Ask(
                Where(phrase) | HowMany(phrase) | Which(phrase) | Whether(Test { phrase, .. }),
            )
            | Meaning::If {
                test: Test { phrase, .. },
                ..
            } => std::slice::from_mut(phrase),
            Meaning::Cannot | Meaning::Unclear => &mut [],
        }
    }
}

/// Clauses are the same if they mean the same, however they are worded.
impl PartialEq for Clause {
    fn eq(&self, other: &Self) -> bool {
        self.meaning == other.meaning
    }
}
