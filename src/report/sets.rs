//! Rows can be ranked only against those that played the same episodes. Such rows make a set.

use std::collections::HashMap;

use itertools::Itertools;

use super::arm::Arm;

pub struct EpisodeSet {
    /// Its number, its suite and its size, as a reader is shown them.
    pub name: String,
    /// Its rows, by their index in the report.
    pub arms: Vec<usize>,
}

/// In the order of their first rows.
pub fn episode_sets(arms: &[Arm]) -> Vec<EpisodeSet> {
    let mut members: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, arm) in arms.iter().enumerate() {
        let played = arm.episodes.iter();
        let played = played.map(|episode| (&episode.id, episode.repeat));
        let key = (arm.settings.get("suite"), played.collect_vec());
        members.entry(key).or_default().push(index);
    }
    let set = |(number, members): (usize, Vec<usize>)| {
        let first = &arms[members[0]];
        EpisodeSet {
            name: format!("{number}: {} of {}", first.episodes.len(), first.suite),
            arms: members,
        }
    };
    (1..).zip(members.into_values().sorted()).map(set).collect()
}
