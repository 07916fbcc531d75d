//! The edges of a house as bit matrices, one for each relation and direction.
//!
//! A house has a few hundred nodes, so a row is a few words, and a question over two hops is one `and` of two rows.

use std::ops::Range;

use itertools::Itertools;

use super::{Ix, Relation};

#[derive(Clone, Debug)]
pub(super) struct Edges {
    nodes: usize,
    words: usize,
    /// Indexed by direction, relation, node and word.
    bits: Vec<u64>,
    /// While they are watched, each edge that has come or gone. Comparing two copies would take the square of the nodes.
    flips: Option<Vec<Edge>>,
}

pub(super) type Edge = (Ix, Relation, Ix);

/// A set of nodes.
#[derive(Clone, Copy)]
pub(super) struct Row<'a>(&'a [u64]);

const OUT: usize = 0;
const IN: usize = 1;

impl Edges {
    pub fn new(nodes: usize) -> Self {
        let words = nodes.div_ceil(64);
        Self {
            nodes,
            words,
            bits: vec![0; 2 * Relation::ALL.len() * nodes * words],
            flips: None,
        }
    }

    pub fn targets(&self, from: Ix, relation: Relation) -> Row<'_> {
        Row(&self.bits[self.row(OUT, relation, from)])
    }

    pub fn sources(&self, relation: Relation, to: Ix) -> Row<'_> {
        Row(&self.bits[self.row(IN, relation, to)])
    }

    pub fn has(&self, from: Ix, relation: Relation, to: Ix) -> bool {
        self.targets(from, relation).0[to / 64] >> (to % 64) & 1 == 1
    }

    pub fn add(&mut self, from: Ix, relation: Relation, to: Ix) {
        if !self.has(from, relation, to) {
            self.flip(from, relation, to);
        }
    }

    pub fn remove(&mut self, from: Ix, relation: Relation, to: Ix) {
        if self.has(from, relation, to) {
            self.flip(from, relation, to);
        }
    }

    /// Makes two nodes close to each other.
    pub fn link(&mut self, a: Ix, b: Ix) {
        self.add(a, Relation::Close, b);
        self.add(b, Relation::Close, a);
    }

    /// Removes the edges of a relation that start at a node.
    pub fn clear(&mut self, from: Ix, relation: Relation) {
        self.drain(OUT, relation, from);
    }

    /// Removes the edges of these relations that start or end at a node.
    pub fn cut(&mut self, node: Ix, relations: [Relation; 3]) {
        for relation in relations {
            self.drain(OUT, relation, node);
            self.drain(IN, relation, node);
        }
    }

    /// The edges of these relations that start or end at a node.
    pub fn around(&self, node: Ix, relations: [Relation; 4]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for relation in relations {
            let targets = self.targets(node, relation).iter();
            edges.extend(targets.map(|to| (node, relation, to)));
            let sources = self.sources(relation, node).iter();
            edges.extend(sources.map(|from| (from, relation, node)));
        }
        edges
    }

    pub fn watch(&mut self) {
        self.flips = Some(Vec::new());
    }

    /// Ends the watch, and returns the edges that were added and those that were removed, sorted.
    pub fn changes(&mut self) -> (Vec<Edge>, Vec<Edge>) {
        let flips = self
            .flips
            .take()
            .into_iter()
            .flatten()
            .sorted_unstable()
            .dedup_with_count();
        let changed = flips
            .filter(|(count, _)| count % 2 == 1)
            .map(|(_, edge)| edge);
        changed.partition(|&(from, relation, to)| self.has(from, relation, to))
    }

    /// The edges that `other` lacks, sorted.
    pub fn without(&self, other: &Self) -> Vec<Edge> {
        let mut edges = Vec::new();
        let outgoing = self.bits[..self.bits.len() / 2].iter().zip(&other.bits);
        for (at, (ours, theirs)) in outgoing
            .enumerate()
            .filter(|(_, (ours, theirs))| ours != theirs)
        {
            let row = at / self.words;
            let (relation, from) = (Relation::ALL[row / self.nodes], row % self.nodes);
            edges.extend(ones(at % self.words, ours & !theirs).map(|to| (from, relation, to)));
        }
        edges.sort_unstable();
        edges
    }

    fn row(&self, direction: usize, relation: Relation, node: Ix) -> Range<usize> {
        let start = ((direction * Relation::ALL.len() + relation as usize) * self.nodes + node)
            * self.words;
        start..start + self.words
    }

    fn flip(&mut self, from: Ix, relation: Relation, to: Ix) {
        for (direction, node, other) in [(OUT, from, to), (IN, to, from)] {
            let at = self.row(direction, relation, node).start + other / 64;
            self.bits[at] ^= 1 << (other % 64);
        }
        if let Some(flips) = &mut self.flips {
            flips.push((from, relation, to));
        }
    }

    fn drain(&mut self, direction: usize, relation: Relation, node: Ix) {
        for (word, at) in self.row(direction, relation, node).enumerate() {
            for other in ones(word, self.bits[at]) {
                let (from, to) = if direction == OUT {
                    (node, other)
                } else {
                    (other, node)
                };
                self.flip(from, relation, to);
            }
        }
    }
}

impl Row<'_> {
    /// Lowest first.
    pub fn iter(self) -> impl Iterator<Item = Ix> {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(word, &bits)| ones(word, bits))
    }

    pub fn is_empty(self) -> bool {
        self.0.iter().all(|&bits| bits == 0)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0.iter().zip(other.0).any(|(a, b)| a & b != 0)
    }
}

/// The nodes that one word of a row stands for.
fn ones(word: usize, mut bits: u64) -> impl Iterator<Item = Ix> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(word * 64 + lowest)
    })
}
