//! A planning-policy template: the four rule modules that go into a fixed prompt.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::text;

const SEEDS: [(&str, &str); 3] = [
    (
        "transport",
        include_str!("../../prompts/policies/transport.toml"),
    ),
    (
        "household",
        include_str!("../../prompts/policies/household.toml"),
    ),
    (
        "navigation",
        include_str!("../../prompts/policies/navigation.toml"),
    ),
];

/// Insertion only lengthens a template, so each module keeps its newest sentences.
const MAX_SENTENCES: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub sense: Vec<String>,
    pub progress: Vec<String>,
    pub act: Vec<String>,
    pub recover: Vec<String>,
}

/// A sentence, and the index of its module.
pub(super) type Rule = (usize, String);

impl Policy {
    /// As it stands in a prompt.
    pub fn text(&self) -> String {
        self.rules()
            .into_iter()
            .map(|(_, sentence)| sentence)
            .join("\n")
    }

    pub(super) fn rules(&self) -> Vec<Rule> {
        let modules = [&self.sense, &self.progress, &self.act, &self.recover]
            .into_iter()
            .enumerate();
        modules
            .flat_map(|(index, module)| {
                module.iter().map(move |sentence| (index, sentence.clone()))
            })
            .collect()
    }

    /// Without repeated sentences, and within the limit of each module.
    pub(super) fn from_rules(rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut modules: [Vec<String>; 4] = Default::default();
        for (index, sentence) in rules
            .into_iter()
            .unique_by(|(_, sentence)| text::slug(sentence))
        {
            modules[index].push(sentence);
        }
        let [sense, progress, act, recover] =
            modules.map(|module| module.into_iter().tail(MAX_SENTENCES).collect());
        Self {
            sense,
            progress,
            act,
            recover,
        }
    }

    /// The sentences that `other` lacks in the same module (equation 6).
    pub(super) fn difference(&self, other: &Self) -> Vec<Rule> {
        let key = |(index, sentence): &Rule| (*index, text::slug(sentence));
        let theirs = other.rules().iter().map(key).collect_vec();
        self.rules()
            .into_iter()
            .filter(|rule| !theirs.contains(&key(rule)))
            .collect()
    }
}

/// The seed templates of a file. With no path, those that are built in for the world.
pub fn seeds(path: Option<&Path>, world: &str) -> Result<Vec<Policy>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        seeds: Vec<Policy>,
    }
    let built_in = || {
        let seeds = SEEDS
            .iter()
            .find(|(name, _)| *name == world)
            .map(|(_, text)| text.to_string());
        seeds.with_context(|| {
            format!("no seed policies are built in for {world}; write some and give --seeds")
        })
    };
    let text = path.map_or_else(built_in, text::read)?;
    let parse = || {
        let File { seeds } = text::from_toml(&text)?;
        ensure!(!seeds.is_empty(), "it has no [[seeds]]");
        for (number, seed) in (1..).zip(&seeds) {
            let rules = seed.rules();
            ensure!(!rules.is_empty(), "seed {number} has no rules");
            let is_line = |(_, sentence): &Rule| sentence.trim().lines().count() == 1;
            ensure!(
                rules.iter().all(is_line),
                "each rule of seed {number} must be one line of text"
            );
            let is_tidy = Policy::from_rules(rules) == *seed;
            ensure!(
                is_tidy,
                "seed {number} repeats a rule or has more than {MAX_SENTENCES} in one module"
            );
        }
        Ok(seeds)
    };
    parse().with_context(|| {
        format!(
            "cannot use the seed policies {}",
            path.unwrap_or(Path::new(world)).display()
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(rules: &[(usize, &str)]) -> Policy {
        Policy::from_rules(
            rules
                .iter()
                .map(|&(index, sentence)| (index, sentence.into())),
        )
    }

    #[test]
    fn a_difference_is_by_module_and_ignores_case_and_spacing() {
        let (b, c) = (
            policy(&[(0, "Look  first."), (2, "Go."), (3, "Wait.")]),
            policy(&[(0, "look first"), (3, "Go.")]),
        );
        assert_eq!(b.difference(&c), [(2, "Go.".into()), (3, "Wait.".into())]);
    }

    #[test]
    fn a_full_module_drops_its_oldest_sentence() {
        assert_eq!(
            policy(&["a", "b", "B.", "c", "d", "e"].map(|sentence| (2, sentence))).act,
            ["b", "c", "d", "e"]
        );
    }

    #[test]
    fn the_built_in_seeds_load() {
        assert!(
            SEEDS
                .iter()
                .all(|(world, _)| seeds(None, world).unwrap().len() >= 4)
        );
    }
}
