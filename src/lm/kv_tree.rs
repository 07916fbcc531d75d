//! Which token sequences are cached: a trie with one token a node, whose node numbers are the cache's slots.

use std::cmp::Reverse;
use std::mem::take;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Token;
use super::ops::Slot;

/// The most slots that are left free behind a token for those that will follow it.
const ROOM: usize = 32;

pub struct KvTree {
    capacity: usize,
    /// By slot, as far as any has been used.
    nodes: Vec<Option<Node>>,
    /// By parent (`None` for a first token) and token.
    children: FxHashMap<(Option<Slot>, Token), Slot>,
    /// Where the search for a free slot goes on.
    cursor: usize,
    clock: u64,
}

struct Node {
    key: (Option<Slot>, Token),
    depth: usize,
    /// The tokens since the last fork, until a child takes the count over.
    run: usize,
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
        Self {
            capacity,
            nodes: Vec::new(),
            children: FxHashMap::default(),
            cursor: 0,
            clock: 0,
        }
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
            self.touch(slot);
            return Found::Cached(slot);
        }
        if self.len() == self.capacity {
            self.evict();
        }
        if self.len() == self.capacity {
            return Found::Full;
        }
        let above = parent.and_then(|parent| self.nodes[parent as usize].as_mut());
        let (depth, run) =
            above.map_or((0, 1), |above| (above.depth + 1, take(&mut above.run) + 1));
        let slot = self.place(parent, run);
        self.nodes
            .resize_with(self.nodes.len().max(slot + 1), || None);
        self.nodes[slot] = Some(Node {
            key,
            depth,
            run,
            used: self.clock,
        });
        self.children.insert(key, slot as Slot);
        Found::New(slot as Slot)
    }

    /// Lets go of every node but those of `path`, which starts at the root.
    pub fn hold_only(&mut self, path: &[Slot]) {
        self.clock += 1;
        path.iter().for_each(|&slot| self.touch(slot));
    }

    fn touch(&mut self, slot: Slot) {
        self.nodes[slot as usize]
            .iter_mut()
            .for_each(|node| node.used = self.clock);
    }

    /// Sequences that grow in step would interleave, and attention reads scattered keys far more slowly. So a token
    /// goes behind its parent, or else where there is room for as many again as its `run` has.
    fn place(&mut self, parent: Option<Slot>, run: usize) -> usize {
        let is_free = |slot: &usize| {
            *slot < self.capacity && self.nodes.get(*slot).is_none_or(Option::is_none)
        };
        parent
            .map(|parent| parent as usize + 1)
            .filter(is_free)
            .unwrap_or_else(|| {
                let slot = (self.cursor..self.capacity)
                    .chain(0..self.cursor)
                    .find(is_free)
                    .expect("the tree is not full");
                self.cursor = slot + run.min(ROOM);
                slot
            })
    }

    /// Frees the least recently used sixteenth, so that one sort serves many tokens.
    /// Among equals the deepest go first, so no node outlives its parent.
    fn evict(&mut self) {
        let idle = self
            .nodes
            .iter_mut()
            .filter(|node| node.as_ref().is_some_and(|node| node.used < self.clock));
        let idle =
            idle.sorted_by_key(|node| node.as_ref().map(|node| (node.used, Reverse(node.depth))));
        for node in idle
            .take(self.capacity.div_ceil(16))
            .filter_map(Option::take)
        {
            self.children.remove(&node.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_cached_slot_always_holds_the_path_it_is_found_by() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let (mut tree, mut contents, mut hits) = (KvTree::new(40), FxHashMap::default(), 0);
        for _ in 0..5000 {
            tree.hold_only(&[]);
            let tokens: Vec<Token> = (0..random.next_u32() % 12)
                .map(|_| random.next_u32() % 2)
                .collect();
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
    fn sequences_that_grow_in_step_lie_in_long_stretches_with_little_between_them() {
        let (mut tree, mut paths) = (KvTree::new(10_000), vec![Vec::<Slot>::new(); 10]);
        for (_, token) in itertools::iproduct!(0..200, 0..10) {
            let path = &mut paths[token as usize];
            let Found::New(slot) = tree.descend(path.last().copied(), token) else {
                panic!("each token is new")
            };
            path.push(slot);
        }
        for path in paths {
            assert!(
                path.chunk_by(|a, b| a + 1 == *b).count() <= 5 + 200 / ROOM + 1,
                "{path:?}"
            );
            assert!(
                path.iter().all(|&slot| (slot as usize) < 10 * (200 + ROOM)),
                "{path:?}"
            );
        }
    }

    #[test]
    fn held_nodes_stay_and_the_least_recently_used_go() {
        let mut tree = KvTree::new(2);
        assert_eq!(
            [1, 2, 3].map(|token| tree.descend(None, token)),
            [Found::New(0), Found::New(1), Found::Full]
        );
        tree.hold_only(&[0]);
        tree.hold_only(&[]);
        assert_eq!(
            [3, 1].map(|token| tree.descend(None, token)),
            [Found::New(1), Found::Cached(0)]
        );
    }
}
