//! CoELA (Zhang et al., ICLR 2024) for one agent: reason in one call, name an entry in a second, and match the reply.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::{Picker, Turn};
use crate::planner::deciding::letters;
use crate::planner::{Agent, Event};
use crate::world::Entry;

const MAX_TOKENS: usize = 256;

pub struct Coela;

impl Picker for Coela {
    fn pick<'m>(&mut self, turn: &'m Turn, agent: &mut Agent) -> Result<&'m Entry> {
        let (entries, letters) = (&turn.menu.entries, letters(turn.menu.entries.len()));
        let menu = letters
            .iter()
            .zip(entries)
            .map(|(letter, entry)| format!("{letter}. {}", entry.text))
            .collect_vec();
        let reasons = turn.write(agent, "coela", json!({ "menu": menu }), MAX_TOKENS, &[])?;
        let reasons = reasons
            .rfind('.')
            .map_or(&reasons[..], |stop| &reasons[..=stop]);
        let reply = turn.write(
            agent,
            "coela-answer",
            json!({ "menu": menu, "reasons": reasons }),
            MAX_TOKENS,
            &[],
        )?;
        let (pass, index) =
            matching(&reply, entries, &letters).unwrap_or((5, turn.seed as usize % entries.len()));
        agent.record(Event::Matched { pass });
        Ok(&entries[index])
    }
}

/// The first of four passes that finds an entry, and the earliest entry that it finds.
fn matching(reply: &str, entries: &[Entry], letters: &[String]) -> Option<(u8, usize)> {
    let (lower, words) = (reply.to_lowercase(), reply.split_whitespace().collect_vec());
    let matches = |pass: u8, index: usize| {
        let (Entry { text, .. }, letter) = (&entries[index], letters[index].as_str());
        let between = |open, close| Some(text.split_once(open)?.1.split_once(close)?.0);
        let [name, id] = [between('<', '>'), between('(', ')')]
            .map(|part| part.is_some_and(|part| reply.contains(part)));
        match pass {
            1 => lower.contains(&text.to_lowercase()),
            2 => {
                let is_announced = |(before, word): (&&str, &&str)| {
                    ["option", "action"].contains(&before.to_lowercase().as_str())
                        && word.trim_end_matches(|c: char| !c.is_alphanumeric()) == letter
                };
                words.iter().tuple_windows().any(is_announced)
                    || words
                        .iter()
                        .any(|word| word.strip_suffix(['.', ',']) == Some(letter))
                    || reply.contains(&format!("({letter})"))
                    || reply.len() <= 2 && reply.contains(letter)
            }
            3 => name && id,
            _ => {
                let verb = text.split(' ').next().filter(|verb| *verb != "go");
                name || id
                    || reply.contains(&format!("{letter} "))
                    || verb.is_some_and(|verb| reply.contains(verb))
            }
        }
    };
    (1..=4)
        .cartesian_product(0..entries.len())
        .find(|&(pass, index)| matches(pass, index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_passes_run_in_order() {
        let entries = [
            "grasp the target <pear> (104)",
            "go to <Kitchen> (2000)",
            "explore <Office> (3000)",
        ]
        .map(|text| Entry::new("", text));
        let replies = [
            ("A. no, rather Explore <office> (3000)", Some((1, 2))),
            ("I take option B: the kitchen", Some((2, 1))),
            ("Not (C) but B.", Some((2, 1))),
            ("C", Some((2, 2))),
            ("the Kitchen, number 2000", Some((3, 1))),
            ("let me explore", Some((4, 2))),
            ("no idea", None),
        ];
        for (reply, expected) in replies {
            assert_eq!(matching(reply, &entries, &letters(3)), expected, "{reply}");
        }
    }
}
