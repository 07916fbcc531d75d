//! What the task's own words say, where a small model's samples cannot be trusted to.

use itertools::Itertools;

use super::names::head;
use crate::planner::english::words;
use crate::text::slug;

const NUMBERS: [&str; 10] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
];

/// As many as there are.
pub const ALL: usize = usize::MAX;

pub struct Wording(Vec<String>);

impl Wording {
    pub fn new(task: &str) -> Self {
        Self(slug(task).split('_').map(String::from).collect())
    }

    /// Whether it has these very words in a row.
    pub fn says(&self, phrase: &str) -> bool {
        let words = phrase.split([' ', '_']).collect_vec();
        self.0.windows(words.len()).any(|own| own == words)
    }

    /// Whether it names the thing, if only by its last word.
    pub fn names(&self, name: &str) -> bool {
        self.before(name, 0).next().is_some()
    }

    /// Whether it names the thing as a place to go to: not as in `out of the fridge`.
    pub fn leads_to(&self, name: &str) -> bool {
        self.before(name, 2).any(|words| {
            !words
                .iter()
                .any(|word| ["from", "of", "off"].contains(&word.as_str()))
        })
    }

    /// How many of a thing it asks for, as small models seldom count.
    pub fn count(&self, name: &str) -> Option<usize> {
        // In `one of the two lamps`, the first number counts.
        let part = self
            .before(name, 4)
            .flat_map(|words| words.windows(2))
            .filter(|pair| pair[1] == "of");
        part.map(|pair| &pair[0])
            .chain(self.before(name, 2).flatten())
            .find_map(|word| number(word))
    }

    /// So many words before each mention. Two leave room for an article or an adjective.
    fn before(&self, name: &str, reach: usize) -> impl Iterator<Item = &[String]> {
        let name = words(name);
        let mentions = self
            .0
            .iter()
            .positions(move |word| head(word) == head(&name));
        mentions.map(move |at| &self.0[at.saturating_sub(reach)..at])
    }
}

fn number(word: &str) -> Option<usize> {
    match word {
        "all" | "every" | "each" => Some(ALL),
        "both" => Some(2),
        _ => NUMBERS
            .iter()
            .position(|number| *number == word)
            .map(|at| at + 1)
            .or(word.parse().ok()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        let task = Wording::new(
            "Take all the Plates and 12 red cups from the sink to the living room bedside table!",
        );
        assert_eq!(
            ["plate", "cup", "sink"].map(|name| task.count(name)),
            [Some(ALL), Some(12), None]
        );
        assert_eq!(
            ["coffee_table", "sink", "bed"].map(|name| task.leads_to(name)),
            [true, false, false]
        );
        assert!(task.names("sink") && task.says("living_room") && !task.says("dining_room"));
        let task = Wording::new("Switch on one of the two lamps and bring two of the cups");
        assert_eq!(
            ["lamp", "cup"].map(|name| task.count(name)),
            [Some(1), Some(2)]
        );
    }
}
