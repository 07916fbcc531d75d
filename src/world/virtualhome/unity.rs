//! The graphs of VirtualHome 2.x, which come from its Unity simulator.
//!
//! They differ from those of 1.0: the character may be missing, no edge joins the rooms, sitting is a relation,
//! counters are closed although they cannot be opened, and only what has the property `CONTAINERS` takes things in.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::classes::{Properties, Property};
use super::graph::{CHARACTER, check_ids, check_size};
use super::{Edge, Graph, Node, Relation, RuleSet, State};

const CONTAINERS: &str = "CONTAINERS";

/// An edge as either version writes it.
#[derive(Deserialize)]
pub(super) struct EdgeFile {
    from_id: u32,
    relation_type: RelationFile,
    to_id: u32,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum RelationFile {
    Sitting,
    Plain(Relation),
}

impl TryFrom<String> for RelationFile {
    type Error = serde::de::value::Error;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name == "SITTING" {
            return Ok(Self::Sitting);
        }
        Relation::deserialize(name.into_deserializer()).map(Self::Plain)
    }
}

/// A graph as either version writes it.
#[derive(Deserialize)]
pub(super) struct GraphFile {
    pub nodes: Vec<Node>,
    pub edges: Vec<EdgeFile>,
    pub rules: Option<RuleSet>,
}

impl TryFrom<GraphFile> for Graph {
    type Error = anyhow::Error;

    fn try_from(file: GraphFile) -> Result<Self> {
        check_size(file.nodes.len())?;
        // A node that is listed twice in the same words loses nothing.
        check_ids(file.nodes.iter().unique())?;
        let mut graph = Self {
            nodes: file.nodes,
            edges: Vec::new(),
            rules: file.rules,
        };
        for edge in file.edges {
            let relation = match edge.relation_type {
                RelationFile::Plain(relation) => relation,
                RelationFile::Sitting => {
                    // The simulator reports an edge from a missing node.
                    if let Ok(states) = graph.states_mut(edge.from_id) {
                        states.push(State::Sitting);
                    }
                    Relation::On
                }
            };
            graph
                .edges
                .push((edge.from_id, relation, edge.to_id).into());
        }
        Ok(graph)
    }
}

impl Graph {
    /// Makes a graph of VirtualHome 2.x playable, and leaves any other as it is.
    /// A missing character is put in the room of the class `start`, or else in the first room.
    pub fn completed(mut self, start: Option<&str>) -> Result<Self> {
        let has_character = self.ids_of(CHARACTER).next().is_some();
        if has_character && !self.is_open_plan() {
            return Ok(self);
        }
        if !has_character {
            self.add_character(start)?;
        }
        for node in &mut self.nodes {
            if !Properties::of(&node.properties).has(Property::CanOpen) {
                node.states.retain(|&state| state != State::Closed);
            }
        }
        Ok(self.tidied())
    }

    /// Whether there are several rooms and no edge joins any. Unity finds its way by geometry, so each room can
    /// then be reached from every other.
    pub(super) fn is_open_plan(&self) -> bool {
        let rooms = self.nodes.iter().filter(|node| node.is_room());
        rooms.count() > 1 && !self.joins_rooms()
    }

    pub(super) fn joins_rooms(&self) -> bool {
        let is_between = |edge: &Edge| edge.relation_type == Relation::Between;
        self.edges.iter().any(is_between)
    }

    /// Whether only the marked containers take things in. In 1.0, anything does.
    pub(super) fn marks_containers(&self) -> bool {
        self.is_open_plan() && self.nodes.iter().any(Node::is_marked_container)
    }

    fn add_character(&mut self, start: Option<&str>) -> Result<()> {
        let mut rooms = self.nodes.iter().filter(|node| node.is_room());
        let room = match start {
            Some(class) => rooms
                .find(|room| room.class_name == class)
                .with_context(|| format!("the house has no room \"{class}\" to start in"))?,
            None => rooms
                .next()
                .context("the house has no room; give a node the category Rooms")?,
        };
        let id = (1..)
            .find(|&id| self.node(id).is_none())
            .context("no node id is left")?;
        self.edges.push((id, Relation::Inside, room.id).into());
        self.nodes.push(Node {
            id,
            class_name: CHARACTER.into(),
            category: None,
            properties: Vec::new(),
            states: Vec::new(),
        });
        Ok(())
    }
}

impl Node {
    pub(super) fn is_marked_container(&self) -> bool {
        self.properties
            .iter()
            .any(|property| property.eq_ignore_ascii_case(CONTAINERS))
    }
}
