//! The one sentence form of house and suite files: `2 plate on table in kitchen are dirty`.

use anyhow::{Context, Result, bail, ensure};

use super::{Edge, Fact, Graph, Relation, State, graph::CHARACTER};
use crate::text;

/// `[COUNT] CLASS [on|in|near|facing CLASS [in ROOM]] [is STATE [and STATE]]`
#[derive(Clone, Debug)]
pub struct Phrase {
    pub count: Count,
    pub(super) class: String,
    pub(super) place: Option<Place>,
    pub(super) states: Vec<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Some(usize),
    Every,
}

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub relation: Relation,
    pub class: String,
    pub room: Option<String>,
}

/// `in hand` is a place, though no node.
const HAND: &str = "hand";
const MAX_COUNT: usize = 100;

impl Phrase {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text::nfc(text).to_lowercase().replace(',', " ");
        let words: Vec<_> = text.split_whitespace().collect();
        let (words, states) = match words.iter().position(|&word| word == "is" || word == "are") {
            Some(at) => (&words[..at], states(&words[at + 1..])?),
            None => (&words[..], Vec::new()),
        };
        let (count, words) = match words {
            ["every", rest @ ..] => (Count::Every, rest),
            [number, rest @ ..] if number.bytes().all(|byte| byte.is_ascii_digit()) => {
                let count = number
                    .parse()
                    .ok()
                    .filter(|count| (1..=MAX_COUNT).contains(count));
                (
                    Count::Some(
                        count.with_context(|| format!("a count runs from 1 to {MAX_COUNT}"))?,
                    ),
                    rest,
                )
            }
            _ => (Count::Some(1), words),
        };
        let place = |word, class: &str, room: Option<&str>| {
            let relation = match word {
                "on" => Relation::On,
                "in" => Relation::Inside,
                "near" => Relation::Close,
                "facing" => Relation::Facing,
                _ => bail!(
                    "expected on, in, near, facing or is, not \"{word}\"; join a name's words with underscores"
                ),
            };
            Ok(Some(Place {
                relation,
                class: class.into(),
                room: room.map(String::from),
            }))
        };
        let (class, place) = match *words {
            [class] => (class, None),
            [class, word, support] => (class, place(word, support, None)?),
            [class, word, support, "in", room] => (class, place(word, support, Some(room))?),
            _ => bail!(
                "write it like \"cup\", \"lamp is on\" or \"2 coffee_cup on table in kitchen are dirty\", \
                 with underscores within names"
            ),
        };
        Ok(Self {
            count,
            class: class.into(),
            place,
            states,
        })
    }

    /// The phrase as a goal: for each object that it may be about, the facts that would each meet it.
    /// With a state, the place only says which objects are meant.
    pub fn facts(&self, graph: &Graph) -> Result<Vec<Vec<Fact>>> {
        let subjects = graph.select(&self.class, None)?;
        Ok(match (&self.place, &self.states[..]) {
            (_, &[state]) => self
                .objects(graph)?
                .into_iter()
                .map(|id| vec![Fact::State(id, state)])
                .collect(),
            (Some(place), []) if place.class == HAND => {
                let me = graph.select(CHARACTER, None)?[0];
                let hands = |id| {
                    [Relation::HoldsRh, Relation::HoldsLh]
                        .map(|hand| Fact::Edge(me, hand, id))
                        .into()
                };
                subjects.into_iter().map(hands).collect()
            }
            (Some(place), []) => {
                let supports = graph.select(&place.class, place.room.as_deref())?;
                let edges = |id| {
                    supports
                        .iter()
                        .map(|&support| Fact::Edge(id, place.relation, support))
                        .collect()
                };
                subjects.into_iter().map(edges).collect()
            }
            _ => {
                bail!("a goal gives a place or one state, as in \"cup on table\" or \"lamp is on\"")
            }
        })
    }

    /// The objects of the phrase's class that are at its place.
    pub(super) fn objects(&self, graph: &Graph) -> Result<Vec<u32>> {
        let mut ids: Vec<_> = graph.ids_of(&self.class).collect();
        if let Some(place) = &self.place {
            let supports = graph.select(&place.class, place.room.as_deref())?;
            ids.retain(|&id| graph.relates(id, place.relation, &supports));
        }
        Ok(ids)
    }
}

fn states(words: &[&str]) -> Result<Vec<State>> {
    let state = |word: &&str| {
        State::ALL
            .into_iter()
            .find(|state| state.to_string() == *word)
            .with_context(|| {
                format!(
                    "unknown state \"{word}\"; use {}",
                    State::ALL.map(|state| state.to_string()).join(", ")
                )
            })
    };
    let states: Vec<_> = words
        .iter()
        .filter(|&&word| word != "and")
        .map(state)
        .collect::<Result<_>>()?;
    ensure!(
        !states.is_empty(),
        "a state must follow \"is\", as in \"lamp is on\""
    );
    if let Some(state) = states
        .iter()
        .find(|state| states.contains(&state.opposite()))
    {
        bail!("nothing is both {state} and {}; keep one", state.opposite());
    }
    Ok(states)
}

impl Graph {
    /// The objects of a class, within a room if one is named. There is at least one.
    pub(super) fn select(&self, class: &str, room: Option<&str>) -> Result<Vec<u32>> {
        let mut ids: Vec<_> = self.ids_of(class).collect();
        let classes = self.nodes.iter().map(|node| node.class_name.as_str());
        ensure!(
            !ids.is_empty(),
            "the house has no {class}{}; add one first",
            text::suggestion(class, classes)
        );
        if let Some(room) = room {
            let rooms = self.select(room, None)?;
            ids.retain(|&id| self.relates(id, Relation::Inside, &rooms));
            ensure!(!ids.is_empty(), "the {room} has no {class}; add one first");
        }
        Ok(ids)
    }

    fn relates(&self, from: u32, relation: Relation, targets: &[u32]) -> bool {
        targets
            .iter()
            .any(|&to| self.edges.contains(&Edge::from((from, relation, to))))
    }
}
