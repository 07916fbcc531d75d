//! The action tree of Tree-Planner (Hu et al., ICLR 2024, section 3.2): plans that start alike share nodes.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::world::Action;

/// The line that closes a plan.
pub const END: &str = "[End]";

/// What a node of the tree stands for. The end of a plan is a child like any other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Act(Action),
    End,
}

impl Move {
    pub fn action(&self) -> Option<&Action> {
        if let Self::Act(action) = self {
            Some(action)
        } else {
            None
        }
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Act(action) => action.fmt(f),
            Self::End => f.write_str(END),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

#[derive(Clone, Debug)]
pub struct ActionTree {
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    children: Vec<(Move, NodeId)>,
    parent: Option<NodeId>,
    plans: usize,
    logprob: f64,
    invalid: bool,
}

/// A node as it is recorded. Its parent comes earlier in the same list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// `None` for a first step.
    pub parent: Option<usize>,
    pub step: String,
    /// How many sampled plans take it.
    pub plans: usize,
}

impl ActionTree {
    pub const ROOT: NodeId = NodeId(0);

    /// Each move comes with the log-probability that it was sampled with.
    pub fn new(plans: impl IntoIterator<Item = Vec<(Move, f64)>>) -> Self {
        let mut tree = Self {
            nodes: vec![Node::default()],
        };
        for plan in plans {
            plan.into_iter().fold(Self::ROOT, |node, (next, logprob)| {
                tree.grow(node, next, logprob)
            });
        }
        tree
    }

    fn grow(&mut self, parent: NodeId, next: Move, logprob: f64) -> NodeId {
        let known = self.nodes[parent.0]
            .children
            .iter()
            .find(|(known, _)| *known == next)
            .map(|(_, child)| *child);
        let child = known.unwrap_or_else(|| {
            let child = NodeId(self.nodes.len());
            self.nodes.push(Node {
                parent: Some(parent),
                logprob,
                ..Node::default()
            });
            self.nodes[parent.0].children.push((next, child));
            child
        });
        let node = &mut self.nodes[child.0];
        (node.plans, node.logprob) = (node.plans + 1, node.logprob.max(logprob));
        child
    }

    /// The valid children: the most often sampled first, and otherwise in the order of sampling.
    pub fn children(&self, node: NodeId) -> Vec<&(Move, NodeId)> {
        let mut children: Vec<_> = self.nodes[node.0]
            .children
            .iter()
            .filter(|(_, child)| self.is_valid(*child))
            .collect();
        children.sort_by_key(|(_, child)| Reverse(self.plans(*child)));
        children
    }

    /// How many of the sampled plans pass through a child.
    pub fn plans(&self, node: NodeId) -> usize {
        self.nodes[node.0].plans
    }

    /// The log-probability with which a child was sampled: the highest, if plans spelled it in several ways.
    pub fn logprob(&self, node: NodeId) -> f64 {
        self.nodes[node.0].logprob
    }

    /// The valid nodes, level by level.
    pub fn branches(&self) -> Vec<Branch> {
        let (mut branches, mut queue) = (Vec::new(), VecDeque::from([(None, Self::ROOT)]));
        while let Some((parent, node)) = queue.pop_front() {
            for (next, child) in self.children(node) {
                queue.push_back((Some(branches.len()), *child));
                branches.push(Branch {
                    parent,
                    step: next.to_string(),
                    plans: self.plans(*child),
                });
            }
        }
        branches
    }

    pub fn is_valid(&self, node: NodeId) -> bool {
        !self.nodes[node.0].invalid
    }

    /// Marks a node invalid, and each above it that has no valid child left.
    /// Returns the nearest fork that still has one.
    pub fn invalidate(&mut self, mut node: NodeId) -> Option<NodeId> {
        loop {
            self.nodes[node.0].invalid = true;
            node = self.nodes[node.0].parent?;
            if !self.children(node).is_empty() {
                return Some(node);
            }
        }
    }
}
