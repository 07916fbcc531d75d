//! How a goal program names things: `2 egg in fridge`, `all light except light in kitchen`.

use itertools::Itertools;

use crate::domain::{Domain, Fact, Knowledge, Pattern, ThingId};
use crate::planner::english::words;
use crate::world::Schema;

/// The nouns for a thing of any kind, and for several. Alone, they refer to what was spoken of last.
const ANY_ONE: [&str; 3] = ["thing", "it", "one"];
const ANY_SEVERAL: [&str; 4] = ["things", "them", "all", "everything"];

const NUMERALS: [&str; 10] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phrase {
    pub count: Count,
    /// Whether it leaves out the things that were spoken of before.
    pub is_other: bool,
    pub state: Option<Pattern>,
    pub noun: String,
    /// The world's kinds that the noun stands for. There are none until it is known which.
    pub kinds: Vec<String>,
    /// A predicate, and what it must join the thing to.
    pub place: Option<(String, Box<Phrase>)>,
    pub except: Vec<Phrase>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Count {
    /// No number is written: the things that were spoken of before, or else one.
    #[default]
    Definite,
    /// A bare plural: the things that were spoken of before, or else all.
    Plural,
    Exactly(usize),
    All,
}

impl Count {
    pub fn limit(self) -> usize {
        match self {
            Self::Definite => 1,
            Self::Exactly(count) => count,
            Self::Plural | Self::All => usize::MAX,
        }
    }

    pub fn is_all(self) -> bool {
        matches!(self, Self::Plural | Self::All)
    }
}

/// The words that a world lends to goal programs.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub domain: &'a Domain,
    pub schema: &'a Schema,
}

/// A name without its spaces and marks, so that `trash can` is `trashcan`.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let kept = name.chars().filter(|letter| letter.is_alphanumeric());
    kept.flat_map(char::to_lowercase)
}

/// What a noun is without the ending of a regular plural.
pub fn stems(noun: &str) -> impl Iterator<Item = &str> {
    ["s", "es"]
        .into_iter()
        .filter_map(|ending| noun.strip_suffix(ending))
}

fn number(word: &str) -> Option<usize> {
    match word {
        "a" | "an" => Some(1),
        "both" => Some(2),
        _ if NUMERALS.contains(&word) => {
            Some(1 + NUMERALS.iter().position(|&numeral| numeral == word)?)
        }
        _ => word.parse().ok().filter(|&count| count > 0),
    }
}

fn spelled<'a>(words: &[&str], mut kinds: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let name = words.concat();
    kinds.find(|kind| letters(kind).eq(letters(&name)))
}

impl Vocabulary<'_> {
    pub fn kind(&self, words: &[&str]) -> Option<&String> {
        spelled(words, self.schema.classes())
    }

    pub fn is_room(&self, text: &str) -> bool {
        self.list(text)
            .iter()
            .any(|phrase| self.is_bare_room(phrase))
    }

    fn is_bare_room(&self, phrase: &Phrase) -> bool {
        let is_room = |kind| self.schema.rooms.contains(kind);
        phrase.place.is_none() && phrase.kinds.iter().any(is_room)
    }

    /// The kind of which a noun is the regular plural. The model is asked about any other.
    fn singular(&self, noun: &str) -> Option<&String> {
        stems(noun).find_map(|stem| self.kind(&[stem]))
    }

    /// Reads phrases that are joined by `and` or commas. Those after `except` are all exceptions.
    pub fn phrases(&self, text: &str) -> Vec<Phrase> {
        let (wanted, except) = text.split_once(" except ").unwrap_or((text, ""));
        // `all lights except bathroom` spares what is in the bathroom.
        let mut except = self.list(except);
        for room in except
            .clone()
            .iter()
            .filter(|phrase| self.is_bare_room(phrase))
        {
            except.extend(self.list(&format!("thing in {}", room.noun)));
        }
        let mut phrases = self.list(wanted);
        for phrase in &mut phrases {
            phrase.except.clone_from(&except);
        }
        phrases
    }

    fn list(&self, text: &str) -> Vec<Phrase> {
        let text = text.replace(',', " and ");
        let words = text.split_whitespace().collect_vec();
        if self.kind(&words).is_some() {
            return vec![self.phrase(&words)];
        }
        let parts = words
            .split(|&word| word == "and")
            .filter(|part| !part.is_empty());
        parts.map(|part| self.phrase(part)).collect()
    }

    /// The world's own names come first, so that `walk in closet` and `3 way switch` stay whole.
    fn phrase(&self, words: &[&str]) -> Phrase {
        let mut phrase = Phrase::default();
        let mut rest = words;
        while let [word, others @ ..] = rest
            && self.noun_length(rest) > 1
            && self.kind(&rest[..self.noun_length(rest)]).is_none()
            && self.modify(&mut phrase, word)
        {
            rest = others;
        }
        let (noun, place) = rest.split_at(self.noun_length(rest));
        phrase.place = place.split_first().map(|(&preposition, place)| {
            let predicate = self.domain.prepositions[preposition].clone();
            (predicate, Box::new(self.phrase(place)))
        });
        phrase
            .place
            .take_if(|(_, place)| self.domain.names.contains(&place.noun));
        self.name(&mut phrase, noun);
        phrase
    }

    /// The words before a preposition, or the most that are one of the world's names.
    fn noun_length(&self, words: &[&str]) -> usize {
        let is_preposition = |&at: &usize| self.domain.prepositions.contains_key(words[at]);
        let mut ends = (1..words.len() - 1)
            .filter(is_preposition)
            .chain([words.len()]);
        let longest_name = ends
            .clone()
            .rfind(|&end| self.kind(&words[..end]).is_some());
        longest_name.or(ends.next()).unwrap_or(words.len())
    }

    /// Takes in a word that stands before the noun. False if it is no such word.
    fn modify(&self, phrase: &mut Phrase, word: &str) -> bool {
        if let Some(count) = number(word) {
            phrase.count = Count::Exactly(count);
        } else if word == "all" {
            phrase.count = Count::All;
        } else if word == "other" {
            phrase.is_other = true;
        } else if let Some(state) = self.domain.states.get(word) {
            phrase.state = Some(state.clone());
        } else {
            return matches!(word, "the" | "any" | "some");
        }
        true
    }

    /// Sets the noun. One that starts with a room, as `kitchen light` does, names a thing in that room.
    fn name(&self, phrase: &mut Phrase, mut noun: &[&str]) {
        let is_room = |&end: &usize| spelled(&noun[..end], self.schema.rooms.iter()).is_some();
        if self.kind(noun).is_none()
            && phrase.place.is_none()
            && let Some(end) = (1..noun.len()).rfind(is_room)
            && let Some(predicate) = self.domain.prepositions.get("in")
        {
            phrase.place = Some((predicate.clone(), Box::new(self.phrase(&noun[..end]))));
            noun = &noun[end..];
        }
        phrase.noun = noun.join(" ").to_lowercase();
        // Counted, `glasses` are for drinking, even in a house that has a pair for reading.
        let mut readings = [self.kind(noun), self.singular(&phrase.noun)];
        if phrase.count.limit() > 1 {
            readings.reverse();
        }
        phrase.kinds = readings.into_iter().flatten().take(1).cloned().collect();
        let looks_plural = phrase.noun.ends_with('s') && !phrase.noun.ends_with("ss");
        let is_plural = looks_plural && self.kind(noun).is_none()
            || ANY_SEVERAL.contains(&phrase.noun.as_str());
        if is_plural && phrase.count == Count::Definite {
            phrase.count = if phrase.noun == "everything" {
                Count::All
            } else {
                Count::Plural
            };
        }
    }
}

impl Phrase {
    pub fn of_kind(kind: &str) -> Self {
        Self {
            noun: words(kind),
            kinds: vec![kind.into()],
            ..Self::default()
        }
    }

    /// What was looked for, to say that it was not found.
    pub fn sought(&self) -> String {
        let is_picked_out = self.place.is_some() || self.state.is_some() || self.is_other;
        let such = if is_picked_out { "such " } else { "" };
        format!("{such}{}", self.noun)
    }

    pub fn is_anything(&self) -> bool {
        let noun = &self.noun.as_str();
        self.kinds.is_empty() && (ANY_ONE.contains(noun) || ANY_SEVERAL.contains(noun))
    }

    /// Whether its noun is none of the world's names, as far as is known.
    pub fn is_unknown(&self) -> bool {
        self.kinds.is_empty() && !self.is_anything()
    }

    /// Whether its noun is in the task's words. Otherwise it is the model's own, as `pretzel` is for "I'm hungry".
    pub fn is_said_in(&self, task: &str) -> bool {
        let task = task.to_lowercase();
        self.noun.split(' ').all(|word| task.contains(word))
    }

    /// Whether only an earlier mention can tell what it stands for.
    pub fn is_pronoun(&self) -> bool {
        self.is_anything()
            && self.place.is_none()
            && self.state.is_none()
            && self.count != Count::All
    }

    pub fn place(&self) -> Option<&Phrase> {
        self.place.as_ref().map(|(_, place)| &**place)
    }

    pub fn is_of_kind(&self, thing: ThingId, knowledge: &Knowledge) -> bool {
        self.is_anything() || self.kinds.contains(&knowledge[thing].kind)
    }

    /// The things that have been seen to fit, those in sight first.
    pub fn things(&self, knowledge: &Knowledge) -> Vec<ThingId> {
        let fitting = knowledge.ids().filter(|&thing| self.fits(thing, knowledge));
        fitting
            .sorted_by_key(|&thing| knowledge[thing].acquaintance)
            .collect()
    }

    pub fn fits(&self, thing: ThingId, knowledge: &Knowledge) -> bool {
        let has_state = |state: &Pattern| knowledge.holds(&state.about(&[thing]));
        !knowledge.is_supposed(thing)
            && self.is_of_kind(thing, knowledge)
            && self.state.as_ref().is_none_or(has_state)
            && self
                .place()
                .is_none_or(|place| self.is_at(place, thing, knowledge))
            && !self
                .except
                .iter()
                .any(|except| except.fits(thing, knowledge))
    }

    /// Whether a thing is joined to `place` as this phrase says.
    pub fn is_at(&self, place: &Phrase, thing: ThingId, knowledge: &Knowledge) -> bool {
        let is_the_place = |fact: &Fact| place.fits(fact.args[1], knowledge);
        let predicates = self.place.iter().map(|(predicate, _)| predicate);
        predicates
            .flat_map(|predicate| knowledge.facts_about(predicate, &[thing]))
            .any(is_the_place)
    }
}
