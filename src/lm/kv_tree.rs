//! Which token sequences are cached: a trie with one token a node, whose node numbers are the cache's slots.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Token;
use super::ops::Slot;

pub struct KvTree {
    capacity: usize,
    nodes: Vec<Node>,
    /// By parent (`None` for a first token) and token.
    children: FxHashMap<(Option<Slot>, Token), Slot>,
    free: Vec<Slot>,
    clock: u64,
}

struct Node {
    key: (Option<Slot>, Token),
    depth: usize,
    /// Never later than the parent's, as a node is only reached through its parent.
    used: u64,
}

/// What [`KvTree::descend`] found.
#[derive(Debug, PartialEq)]
pub enum Found {
    Cached(Slot),
    /// The caller must compute the token into this slot.
    New(Slot),
    /// Every slot is held.
    Full,
}

impl KvTree {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, nodes: Vec::new(), children: FxHashMap::default(), free: Vec::new(), clock: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The number of cached tokens.
    pub fn len(&self) -> usize {
        self.children.len()
    }

    /// The node for `token` under the held node `parent`. It is held in turn: safe from eviction.
    pub fn descend(&mut self, parent: Option<Slot>, token: Token) -> Found {
        let key = (parent, token);
        if let Some(&slot) = self.children.get(&key) {
            self.nodes[slot as usize].used = self.clock;
            return Found::Cached(slot);
        }
        if self.len() == self.capacity {
            self.evict();
        }
        let depth = parent.map_or(0, |parent| self.nodes[parent as usize].depth + 1);
        let node = Node { key, depth, used: self.clock };
        let slot = if let Some(slot) = self.free.pop() {
            self.nodes[slot as usize] = node;
            slot
        } else if self.nodes.len() < self.capacity {
            self.nodes.push(node);
            self.nodes.len() as Slot - 1
        } else {
            return Found::Full;
        };
        self.children.insert(key, slot);
        Found::New(slot)
    }

    /// Lets go of every node but those of `path`, which starts at the root.
    pub fn hold_only(&mut self, path: &[Slot]) {
        self.clock += 1;
        path.iter().for_each(|&slot| self.nodes[slot as usize].used = self.clock);
    }

    /// Frees the least recently used sixteenth, so that one sort serves many tokens.
    /// Among equals the deepest go first, so no node outlives its parent.
    fn evict(&mut self) {
        let mut idle: Vec<Slot> =
            (0..).zip(&self.nodes).filter(|(_, node)| node.used < self.clock).map(|(slot, _)| slot).collect();
        idle.sort_by_key(|&slot| (self.nodes[slot as usize].used, Reverse(self.nodes[slot as usize].depth)));
        idle.truncate(self.capacity.div_ceil(16));
        for &slot in &idle {
            self.children.remove(&self.nodes[slot as usize].key);
        }
        // Taken in ascending order, a run's slots lie side by side where they can.
        idle.sort_by_key(|&slot| Reverse(slot));
        self.free = idle;
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{RngCore, SeedableRng};

    use super::*;

    #[test]
    fn a_cached_slot_always_holds_the_path_it_is_found_by() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let (mut tree, mut contents, mut hits) = (KvTree::new(40), FxHashMap::default(), 0);
        for _ in 0..5000 {
            tree.hold_only(&[]);
            let tokens: Vec<Token> = (0..random.next_u32() % 12).map(|_| random.next_u32() % 2).collect();
            let mut parent = None;
            for end in 1..=tokens.len() {
                parent = Some(match tree.descend(parent, tokens[end - 1]) {
                    Found::Cached(slot) => {
                        assert_eq!(contents[&slot], tokens[..end]);
                        hits += 1;
                        slot
                    }
                    Found::New(slot) => {
                        contents.insert(slot, tokens[..end].to_vec());
                        slot
                    }
                    Found::Full => panic!("a path of {end} tokens fits"),
                });
            }
        }
        assert!(hits > 5000 && contents.len() == 40);
    }

    #[test]
    fn held_nodes_stay_and_the_least_recently_used_go() {
        let mut tree = KvTree::new(2);
        assert_eq!([1, 2, 3].map(|token| tree.descend(None, token)), [Found::New(0), Found::New(1), Found::Full]);
        tree.hold_only(&[0]);
        tree.hold_only(&[]);
        assert_eq!([3, 1].map(|token| tree.descend(None, token)), [Found::New(1), Found::Cached(0)]);
    }
}
