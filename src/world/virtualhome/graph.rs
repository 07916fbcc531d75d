//! A house as plain data, in the shape of VirtualHome's graph files.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::unity::{EdgeFile, GraphFile};
use super::{Simulator, house};
use crate::{text, world::class_name};

pub const CHARACTER: &str = "character";
pub(super) const ROOMS: &str = "Rooms";

/// Edges take memory with the square of this: 28 MiB at the limit.
const MAX_NODES: usize = 4096;

pub(super) fn check_size(nodes: usize) -> Result<()> {
    ensure!(
        nodes <= MAX_NODES,
        "the house has at least {nodes} nodes, and the limit is {MAX_NODES}"
    );
    Ok(())
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "GraphFile")]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Where the file states none, see [`Self::rule_set`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<RuleSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleSet {
    /// What a person would expect: a carried cup stays full, and a chair can be sat on again.
    Everyday,
    /// Those of VirtualHome 1.0.0, with every quirk.
    Virtualhome,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Node {
    pub id: u32,
    pub class_name: String,
    /// Only `Rooms` has a meaning.
    #[serde(default)]
    pub category: Option<String>,
    #[serde(default)]
    pub properties: Vec<String>,
    #[serde(default)]
    pub states: Vec<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Edge {
    pub from_id: u32,
    pub relation_type: Relation,
    pub to_id: u32,
}

/// In alphabetical order, which is the order of traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Relation {
    Between,
    Close,
    Facing,
    HoldsLh,
    HoldsRh,
    Inside,
    On,
}

/// In alphabetical order, which is the order of traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Clean,
    Closed,
    Dirty,
    Lying,
    Off,
    On,
    Open,
    PluggedIn,
    PluggedOut,
    Sitting,
}

/// A patch on a graph, applied in the order of its fields.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// Each takes the place of the node that has its id.
    nodes_replaced: Vec<Node>,
    nodes_added: Vec<Node>,
    states_removed: Vec<(u32, State)>,
    states_added: Vec<(u32, State)>,
    edges_removed: Vec<(u32, Relation, u32)>,
    edges_added: Vec<(u32, Relation, u32)>,
}

impl Graph {
    /// Reads and checks a house file, or a VirtualHome graph in JSON.
    pub fn load(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let parse = || -> Result<Self> {
            let graph = if text::is_json(path, &text) {
                let graph = Self::from_json(&text)?;
                let file: Value = serde_json::from_str(&text)?;
                text::refuse_repeated_keys(&text)?;
                let read = graph.with_all_keys();
                text::refuse_misspelt_keys(&file, &read)?;
                text::refuse_misspelt_keys(&file["init_graph"], &read)?;
                graph
            } else {
                house::parse(&text)?
            };
            Simulator::new(&graph)?;
            Ok(graph)
        };
        parse().with_context(|| format!("cannot use the house in {}", path.display()))
    }

    /// As JSON, with even the keys that it leaves out when it is saved.
    pub(crate) fn with_all_keys(&self) -> Value {
        let mut json = json!(self);
        json["rules"] = json!(self.rules);
        json
    }

    /// Reads a graph of VirtualHome 1.0 or 2.x, or the `init_graph` of a file that also has the final one.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            nodes: Option<Vec<Node>>,
            edges: Option<Vec<EdgeFile>>,
            rules: Option<RuleSet>,
            init_graph: Option<Graph>,
        }
        let File {
            nodes,
            edges,
            rules,
            init_graph,
        } = serde_json::from_str(text).context("not a VirtualHome graph")?;
        let mut graph = match nodes.zip(edges) {
            Some((nodes, edges)) => GraphFile {
                nodes,
                edges,
                rules,
            }
            .try_into()?,
            None => init_graph.context(
                "not a VirtualHome graph: it needs `nodes` and `edges`, or `init_graph`",
            )?,
        };
        graph.rules = rules.or(graph.rules);
        graph.tidied().completed(None)
    }

    /// Unless the graph says otherwise, VirtualHome's quirks are for the graphs of its version 1.0, which are
    /// known by their `BETWEEN` edges.
    pub fn rule_set(&self) -> RuleSet {
        match self.rules {
            Some(rules) => rules,
            None if self.joins_rooms() => RuleSet::Virtualhome,
            None => RuleSet::Everyday,
        }
    }

    pub fn patched(&self, setup: &Setup) -> Result<Self> {
        let mut graph = self.clone();
        graph.nodes.extend_from_slice(&setup.nodes_replaced);
        graph.nodes.extend_from_slice(&setup.nodes_added);
        check_size(graph.nodes.iter().unique_by(|node| node.id).count())?;
        for &(id, state) in &setup.states_removed {
            graph.states_mut(id)?.retain(|&other| other != state);
        }
        for &(id, state) in &setup.states_added {
            graph.states_mut(id)?.push(state);
        }
        let mut removed: Vec<_> = setup
            .edges_removed
            .iter()
            .copied()
            .map(Edge::from)
            .collect();
        removed.sort_unstable();
        graph
            .edges
            .retain(|edge| removed.binary_search(edge).is_err());
        graph
            .edges
            .extend(setup.edges_added.iter().copied().map(Edge::from));
        Ok(graph.tidied())
    }

    /// The patch that makes `other` of this graph, which has no node that `other` lacks.
    pub fn patch_to(&self, other: &Self) -> Setup {
        let only = |of: &Self, without: &Self| {
            let known: FxHashSet<_> = without.edges.iter().collect();
            let edges = of.edges.iter().filter(|edge| !known.contains(edge));
            edges
                .map(|edge| (edge.from_id, edge.relation_type, edge.to_id))
                .collect()
        };
        let differs = |node: &&Node| self.node(node.id) != Some(node);
        let nodes = other.nodes.iter().filter(differs).cloned();
        let (nodes_replaced, nodes_added) = nodes.partition(|node| self.node(node.id).is_some());
        Setup {
            nodes_replaced,
            nodes_added,
            edges_removed: only(self, other),
            edges_added: only(other, self),
            ..Setup::default()
        }
    }

    /// Sorted, without repeats (the last node of an id wins), and with classes spelled as in plans.
    pub(super) fn tidied(mut self) -> Self {
        self.nodes = self
            .nodes
            .into_iter()
            .map(|node| (node.id, node))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect();
        for node in &mut self.nodes {
            node.class_name = class_name(&node.class_name);
            node.states.sort_unstable();
            node.states.dedup();
        }
        self.edges.sort_unstable();
        self.edges.dedup();
        self
    }

    /// Gives the classes other names. Those that `names` lacks stay, and so does the character's.
    pub fn renamed(mut self, names: &BTreeMap<String, String>) -> Self {
        for node in &mut self.nodes {
            if node.class_name != CHARACTER
                && let Some(name) = names.get(&node.class_name)
            {
                node.class_name = name.clone();
            }
        }
        self.tidied()
    }

    pub fn node(&self, id: u32) -> Option<&Node> {
        self.nodes.iter().rfind(|node| node.id == id)
    }

    /// The ids of a class's objects.
    pub fn ids_of(&self, class: &str) -> impl Iterator<Item = u32> {
        self.nodes
            .iter()
            .filter(move |node| node.class_name == class)
            .map(|node| node.id)
    }

    pub(super) fn states_mut(&mut self, id: u32) -> Result<&mut Vec<State>> {
        let node = self.nodes.iter_mut().rfind(|node| node.id == id);
        Ok(&mut node
            .with_context(|| format!("a state is set on node {id}, which is not in the house"))?
            .states)
    }
}

impl Setup {
    /// Refuses to add a node under an id that is taken, as it would replace the other.
    pub fn check_ids(&self, graph: &Graph) -> Result<()> {
        let nodes = graph.nodes.iter().unique_by(|node| node.id);
        check_ids(nodes.chain(&self.nodes_added))?;
        check_ids(self.nodes_replaced.iter().chain(&self.nodes_added))
    }
}

pub(super) fn check_ids<'a>(nodes: impl Iterator<Item = &'a Node>) -> Result<()> {
    if let Some(Node { id, class_name, .. }) = nodes.duplicates_by(|node| node.id).next() {
        bail!("two nodes have the id {id}; give the {class_name} one of its own");
    }
    Ok(())
}

impl Node {
    pub fn is_room(&self) -> bool {
        self.category.as_deref() == Some(ROOMS)
    }
}

impl From<(u32, Relation, u32)> for Edge {
    fn from((from_id, relation_type, to_id): (u32, Relation, u32)) -> Self {
        Self {
            from_id,
            relation_type,
            to_id,
        }
    }
}

impl Relation {
    pub(super) const ALL: [Self; 7] = [
        Self::Between,
        Self::Close,
        Self::Facing,
        Self::HoldsLh,
        Self::HoldsRh,
        Self::Inside,
        Self::On,
    ];
}

impl State {
    pub(super) const ALL: [Self; 10] = {
        use State::*;
        [
            Clean, Closed, Dirty, Lying, Off, On, Open, PluggedIn, PluggedOut, Sitting,
        ]
    };

    /// The state that this one replaces.
    pub(super) fn opposite(self) -> Self {
        use State::*;
        match self {
            Clean => Dirty,
            Dirty => Clean,
            Closed => Open,
            Open => Closed,
            Lying => Sitting,
            Sitting => Lying,
            Off => On,
            On => Off,
            PluggedIn => PluggedOut,
            PluggedOut => PluggedIn,
        }
    }

    pub(super) fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// The word for a relation in goals.
impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Between => "between",
            Self::Close => "near",
            Self::Facing => "facing",
            Self::HoldsLh => "holds in the left hand",
            Self::HoldsRh => "holds in the right hand",
            Self::Inside => "in",
            Self::On => "on",
        })
    }
}

/// The word for a state in house files and observations.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = [
            "clean",
            "closed",
            "dirty",
            "lying",
            "off",
            "on",
            "open",
            "plugged_in",
            "unplugged",
            "sitting",
        ];
        f.write_str(words[*self as usize])
    }
}
