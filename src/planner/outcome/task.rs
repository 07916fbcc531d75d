//! What the task's own words say, where a small model's samples cannot be trusted to.

use itertools::Itertools;

use super::names::head;
use crate::text::slug;

const NUMBERS: [&str; 9] = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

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
        self.before(name).next().is_some()
    }

    /// Whether it names the thing as a place to go to: not as in `out of the fridge`.
    pub fn leads_to(&self, name: &str) -> bool {
        self.before(name).any(|words| !words.iter().any(|word| ["from", "of", "off"].contains(&word.as_str())))
    }

    /// How many of a thing it asks for, as small models seldom count.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.before(name).flatten().find_map(|word| match word.as_str() {
            "all" | "every" | "each" => Some(ALL),
            "both" => Some(2),
            word => NUMBERS.iter().position(|number| *number == word).map(|at| at + 2).or(word.parse().ok()),
        })
    }

    /// The two words before each mention, as an article or an adjective may stand between.
    fn before(&self, name: &str) -> impl Iterator<Item = &[String]> {
        let name = name.replace('_', " ");
        self.0.iter().positions(move |word| head(word) == head(&name)).map(|at| &self.0[at.saturating_sub(2)..at])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        let task = Wording::new("Take all the Plates and 12 red cups from the sink to the living room bedside table!");
        assert_eq!(["plate", "cup", "sink"].map(|name| task.count(name)), [Some(ALL), Some(12), None]);
        assert_eq!(["coffee_table", "sink", "bed"].map(|name| task.leads_to(name)), [true, false, false]);
        assert!(task.names("sink") && task.says("living_room") && !task.says("dining_room"));
    }
}
