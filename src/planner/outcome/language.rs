//! Outcomes in short English: their grammars, and the reading of them.
//!
//! A grammar fixes the shape of a line, but not its words. Held to the house's names, a model that wants the
//! `key rack` gets the `keyboard`; held to the action table's, one that wants `wiped` gets `worn`.

use itertools::Itertools;

use crate::planner::END;

/// The most lines of one sample.
const MOST: usize = 5;

const ARTICLES: [&str; 7] = ["the", "a", "an", "some", "your", "my", "another"];
pub const IN: [&str; 3] = ["in", "into", "inside"];
const ON: [&str; 3] = ["on", "onto", "to"];
const PRONOUNS: [&str; 8] = ["i", "it", "me", "myself", "them", "us", "you", "yourself"];
/// The other words that end a name.
const PARTICLES: [&str; 12] = [
    "and", "at", "away", "back", "down", "for", "from", "of", "off", "out", "up", "with",
];

/// The two ways to ask, which err differently. Asked for facts, a small model leaves everything on the table.
/// Asked for steps, it picks everything up.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `cup: on the kitchen table`
    Facts,
    /// `put the cup on the kitchen table`
    Steps,
}

/// A line of a sample, in the model's own words.
#[derive(Debug, PartialEq)]
pub struct Line {
    pub subject: String,
    /// All but the names: `switched on`, or `pick up`.
    pub said: String,
    /// `in` or `on`, and a name.
    pub place: Option<(&'static str, String)>,
}

impl Form {
    pub fn phase(self) -> &'static str {
        match self {
            Self::Facts => "outcomes",
            Self::Steps => "steps",
        }
    }

    pub fn grammar(self) -> String {
        let word = "[A-Za-z]{1,16}";
        let line = match self {
            Self::Facts => format!("{word}( {word}){{0,2}}:( {word}){{1,6}}"),
            Self::Steps => format!("{word}( {word}){{1,10}}"),
        };
        format!(r"({line}\n){{1,{MOST}}}{}", regex_syntax::escape(END))
    }

    /// The whole lines of a sample that name something.
    pub fn read(self, sample: &str) -> Vec<Line> {
        let sample = sample.to_lowercase();
        sample
            .split_inclusive('\n')
            .filter_map(|line| self.line(line.strip_suffix('\n')?))
            .collect()
    }

    fn line(self, text: &str) -> Option<Line> {
        let (subject, said) = match self {
            Self::Facts => text
                .split_once(": ")
                .map(|(subject, said)| (subject.into(), said.split(' ').collect()))?,
            Self::Steps => {
                let words = text.split(' ').collect_vec();
                let (verb, rest) = words.split_at(
                    words
                        .iter()
                        .position(|word| ARTICLES.contains(word))
                        .unwrap_or(1),
                );
                let (subject, rest) = name(rest)?;
                (subject, [verb, rest].concat())
            }
        };
        // `on the hook` is a place, but `in your hand` is not.
        let place = |at: usize| Some((at, (preposition(said[at])?, located(&said[at + 1..])?)));
        let (end, place) = said
            .iter()
            .skip(1)
            .positions(|word| *word == "the")
            .find_map(place)
            .unzip();
        let said = said[..end.unwrap_or(said.len())].iter();
        // `with a rag` and `from the desk` change nothing.
        let mut said = said.take_while(|word| !["with", "from", "of", "for", "and"].contains(word));
        Some(Line {
            subject,
            said: said.join(" "),
            place,
        })
    }
}

impl Line {
    /// The subject and the place, or none if the line is about no thing.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = [&self.subject]
            .into_iter()
            .chain(self.place.as_ref().map(|(_, name)| name));
        names
            .map(String::as_str)
            .take_while(|name| !PRONOUNS.contains(name))
    }
}

/// `in` or `on`, for the words that mean one of them.
pub fn preposition(word: &str) -> Option<&'static str> {
    [IN, ON]
        .into_iter()
        .find(|words| words.contains(&word))
        .map(|words| words[0])
}

/// The name that `words` begin with, and what follows it.
fn name<'a, 'b>(words: &'a [&'b str]) -> Option<(String, &'a [&'b str])> {
    let words = &words[usize::from(ARTICLES.contains(words.first()?) && words[0] != "another")..];
    let length = words
        .iter()
        .take_while(|word| !PARTICLES.contains(word) && preposition(word).is_none())
        .count();
    (length > 0).then(|| (words[..length].join(" "), &words[length..]))
}

/// `the table in the bedroom` as `bedroom table`.
fn located(words: &[&str]) -> Option<String> {
    let (own, rest) = name(words)?;
    let room = rest.strip_prefix(&["in"]).and_then(name);
    Some(room.map(|(room, _)| format!("{room} {own}")).unwrap_or(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_a_subject_what_is_said_of_it_and_its_place() {
        let read = |form: Form, text: &str| {
            let Line {
                subject,
                said,
                place,
            } = form.read(&format!("{text}\nunfinished: li")).pop()?;
            Some(format!(
                "{subject}|{said}|{}",
                place
                    .map(|(word, name)| format!("{word} {name}"))
                    .unwrap_or_default()
            ))
        };
        for (form, text, expected) in [
            (
                Form::Facts,
                "Car keys: hung on the hook",
                "car keys|hung|on hook",
            ),
            (Form::Facts, "pen: in your hand", "pen|in your hand|"),
            (
                Form::Steps,
                "pick up another pen from the desk",
                "another pen|pick up|",
            ),
            (Form::Steps, "turn the TV on", "tv|turn on|"),
            (
                Form::Steps,
                "put the novel back into the top drawer",
                "novel|put back|in top drawer",
            ),
            (
                Form::Steps,
                "put the pen on the desk in the study",
                "pen|put|on study desk",
            ),
            (Form::Steps, "sit on the bench", "bench|sit on|"),
            (Form::Steps, "rinse dishes", "dishes|rinse|"),
        ] {
            assert_eq!(read(form, text).as_deref(), Some(expected));
        }
        assert_eq!(read(Form::Steps, "stand up"), None);
    }
}
