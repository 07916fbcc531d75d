//! House files, and the houses that are built in.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{
    Classes, Count, Edge, Graph, Node, Phrase, Relation, RuleSet, State,
    graph::{CHARACTER, ROOMS, check_size},
};
use crate::world::class_name;

pub const DEFAULT_HOUSE: &str = "cottage";

const BUILT_IN: [(&str, &str); 4] = [
    (
        DEFAULT_HOUSE,
        include_str!("../../../suites/houses/cottage.toml"),
    ),
    ("flat", include_str!("../../../suites/houses/flat.toml")),
    (
        "townhouse",
        include_str!("../../../suites/houses/townhouse.toml"),
    ),
    (
        "farmhouse",
        include_str!("../../../suites/houses/farmhouse.toml"),
    ),
];

/// The names of the built-in houses.
pub fn house_names() -> [&'static str; 4] {
    BUILT_IN.map(|(name, _)| name)
}

/// A built-in house by its name, or the house in a file.
pub fn house(name_or_path: &str) -> Result<Graph> {
    if let Some((_, text)) = BUILT_IN.iter().find(|(name, _)| *name == name_or_path) {
        return parse(text);
    }
    let path = Path::new(name_or_path);
    ensure!(
        path.exists(),
        "there is no house \"{name_or_path}\"; give a file or one of {}",
        house_names().join(", ")
    );
    Graph::load(path)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HouseFile {
    /// The character's room.
    start: String,
    /// Without any doors, every room opens on that one.
    #[serde(default)]
    doors: Vec<[String; 2]>,
    #[serde(default)]
    closed_doors: Vec<[String; 2]>,
    rooms: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    classes: BTreeMap<String, String>,
    rules: Option<RuleSet>,
}

pub(super) fn parse(text: &str) -> Result<Graph> {
    let mut file: HouseFile = crate::text::from_toml(text)?;
    check_size(size(&file))?;
    let classes = Classes::declare(&file.classes)?;
    let names: Vec<_> = file.rooms.keys().map(|name| class_name(name)).collect();
    let room = |name: &str| {
        let id = (1..)
            .zip(&names)
            .find(|(_, known)| **known == class_name(name))
            .map(|(id, _)| id);
        id.with_context(|| {
            format!(
                "there is no room \"{name}\"; [rooms] has {}",
                names.join(", ")
            )
        })
    };
    let bare = |id, class: &str, category: Option<&str>| Node {
        id,
        class_name: class.into(),
        category: category.map(String::from),
        properties: Vec::new(),
        states: Vec::new(),
    };
    let mut graph = Graph {
        nodes: (1..)
            .zip(&names)
            .map(|(id, name)| bare(id, name, Some(ROOMS)))
            .collect(),
        edges: Vec::new(),
        rules: file.rules.or(Some(RuleSet::Everyday)),
    };
    let (me, start) = (names.len() as u32 + 1, room(&file.start).context("start")?);
    graph.nodes.push(bare(me, CHARACTER, None));
    graph.place(me, Relation::Inside, start)?;

    if file.doors.is_empty() && file.closed_doors.is_empty() {
        let others = names
            .iter()
            .filter(|name| **name != class_name(&file.start));
        file.doors = others
            .map(|name| [name.clone(), file.start.clone()])
            .collect();
    }
    for (doors, state) in [
        (&file.doors, State::Open),
        (&file.closed_doors, State::Closed),
    ] {
        for [a, b] in doors {
            let (a, b) = (room(a).context("doors")?, room(b).context("doors")?);
            ensure!(
                a != b,
                "a door joins the {} to itself; name two rooms",
                names[a as usize - 1]
            );
            let door = graph.create("door", &classes)?;
            graph.place(door, Relation::Inside, a)?;
            graph.set_states(door, &[state])?;
            graph
                .edges
                .extend([a, b].map(|room| Edge::from((door, Relation::Between, room))));
        }
    }
    for (id, (name, phrases)) in (1..).zip(&file.rooms) {
        let has_door = graph
            .edges
            .iter()
            .any(|edge| edge.relation_type == Relation::Between && edge.to_id == id);
        ensure!(
            has_door || names.len() == 1,
            "the {name} has no door; add it to `doors`"
        );
        let first = graph.nodes.len();
        for text in phrases {
            let add = |phrase| furnish(&mut graph, &phrase, &classes, id, first);
            Phrase::parse(text)
                .and_then(add)
                .with_context(|| format!("room {name}, \"{text}\""))?;
        }
    }
    Ok(graph.tidied())
}

/// The nodes that a file asks for, but for its doors. A phrase that cannot be read is refused later.
fn size(file: &HouseFile) -> usize {
    let count = |text: &String| match Phrase::parse(text).map(|phrase| phrase.count) {
        Ok(Count::Some(count)) => count,
        _ => 0,
    };
    let things: usize = file.rooms.values().flatten().map(count).sum();
    things + file.rooms.len() + 1
}

/// Adds a phrase's objects to a room, whose contents so far start at node `first`.
fn furnish(
    graph: &mut Graph,
    phrase: &Phrase,
    classes: &Classes,
    room: u32,
    first: usize,
) -> Result<()> {
    let Count::Some(count) = phrase.count else {
        bail!("\"every\" belongs in tasks; give a number")
    };
    let (relation, support) = match &phrase.place {
        None => (Relation::Inside, room),
        Some(place) => {
            ensure!(
                place.room.is_none(),
                "a room's list names no rooms; remove the last \"in\""
            );
            let support = graph.nodes[first..]
                .iter()
                .rfind(|node| node.class_name == place.class);
            let missing = || {
                format!(
                    "no {} comes before it in this room; list one first",
                    place.class
                )
            };
            (place.relation, support.with_context(missing)?.id)
        }
    };
    for _ in 0..count {
        let id = graph.create(&phrase.class, classes)?;
        graph.place(id, relation, support)?;
        graph.set_states(id, &phrase.states)?;
    }
    Ok(())
}
