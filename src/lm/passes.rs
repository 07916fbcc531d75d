//! The engine's one operation: answer queries at nodes of the KV tree, in as few rows and passes as the cache allows.

use std::mem::take;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::decoder::Decoder;
use super::kv_tree::{Found, KvTree};
use super::ops::readout::{self, Reading, Readout};
use super::ops::{Batch, Ops, Slot};
use super::states::States;
use super::{Token, shared_prefix};

/// Of one pass, as each may need a row of logits.
pub const MAX_READS: usize = 240;

/// Queries under one prompt.
pub struct Request {
    pub prompt: Vec<Token>,
    pub queries: Vec<Query>,
}

/// Asks about the token after the prompt and `tail`.
pub struct Query {
    pub tail: Vec<Token>,
    pub readout: Readout,
}

#[derive(Clone, Default)]
pub struct Answer {
    /// For each query.
    pub readings: Vec<Vec<Reading>>,
    /// The rows that were computed for this request, and their share of the passes' time.
    pub rows: usize,
    pub time: Duration,
}

impl Request {
    /// At most how many slots the request holds.
    pub fn footprint(&self) -> usize {
        self.prompt.len()
            + self
                .queries
                .iter()
                .map(|query| query.tail.len())
                .sum::<usize>()
    }
}

pub struct Model {
    pub ops: Ops,
    pub decoder: Decoder,
    pub tree: KvTree,
    /// The tokenizer's size. Some models have spare logits beyond it.
    pub known_tokens: usize,
    pub states: States,
}

/// A forward pass being filled.
#[derive(Default)]
struct Pass<'a> {
    batch: Batch,
    tokens: Vec<Token>,
    rows: FxHashMap<Slot, u32>,
    /// The rows of tails.
    kept: Vec<u32>,
    reads: Vec<Read<'a>>,
}

struct Read<'a> {
    slot: Slot,
    readout: &'a Readout,
    request: usize,
    query: usize,
}

impl Model {
    pub fn answer(&mut self, requests: &[Request]) -> Result<Vec<Answer>> {
        let answers = self.walk(requests);
        if answers.is_err() {
            // The tree may name slots that were never computed.
            self.tree = KvTree::new(self.tree.capacity());
        }
        answers
    }

    /// Visits the queries in sorted order, which is depth first. A node becomes a row if it is not cached or if its
    /// logits are wanted and its state was not kept, and only once, whoever passes through it.
    fn walk(&mut self, requests: &[Request]) -> Result<Vec<Answer>> {
        let blank = |request: &Request| Answer {
            readings: vec![Vec::new(); request.queries.len()],
            ..Answer::default()
        };
        let mut answers: Vec<Answer> = requests.iter().map(blank).collect();
        let (mut pass, mut path) = (Pass::default(), Vec::new());
        self.tree.hold_only(&[]);
        for (index, request) in sorted(requests, |request| &request.prompt) {
            let mut before: Option<&[Token]> = None;
            for (query, Query { tail, readout }) in sorted(&request.queries, |query| &query.tail) {
                let length = request.prompt.len() + tail.len();
                let shared = before.map_or(0, |before| {
                    request.prompt.len() + shared_prefix(before, tail)
                });
                path.truncate(shared.min(length - 1));
                while path.len() < length {
                    let token = *request
                        .prompt
                        .get(path.len())
                        .unwrap_or_else(|| &tail[path.len() - request.prompt.len()]);
                    let (slot, new) = match self.tree.descend(path.last().copied(), token) {
                        Found::Cached(slot) => (slot, false),
                        Found::New(slot) => (slot, true),
                        Found::Full => {
                            ensure!(
                                path.len() < self.tree.capacity(),
                                "{length} tokens do not fit the KV cache"
                            );
                            self.run(take(&mut pass), &mut answers)?;
                            self.tree.hold_only(&path);
                            continue;
                        }
                    };
                    path.push(slot);
                    if new {
                        self.states.forget(slot);
                    }
                    let is_wanted = path.len() == length && !self.states.has(slot);
                    if (new || is_wanted) && !pass.rows.contains_key(&slot) {
                        if pass.batch.len() == self.ops.max_rows() {
                            self.run(take(&mut pass), &mut answers)?;
                        }
                        pass.rows.insert(slot, pass.batch.len() as u32);
                        pass.kept.extend(
                            (path.len() > request.prompt.len()).then_some(pass.batch.len() as u32),
                        );
                        pass.batch.push(&path);
                        pass.tokens.push(token);
                        answers[index].rows += 1;
                    }
                }
                pass.reads.push(Read {
                    slot: path[length - 1],
                    readout,
                    request: index,
                    query,
                });
                if pass.reads.len() == MAX_READS {
                    self.run(take(&mut pass), &mut answers)?;
                }
                before = Some(tail);
            }
        }
        self.run(pass, &mut answers)?;
        Ok(answers)
    }

    fn run(
        &mut self,
        Pass {
            mut batch,
            tokens,
            rows,
            kept,
            reads,
        }: Pass,
        answers: &mut [Answer],
    ) -> Result<()> {
        let wanted = distinct(
            reads
                .iter()
                .filter_map(|read| rows.get(&read.slot).copied())
                .chain(kept),
        );
        if !tokens.is_empty()
            && let Some(hidden) = self.decoder.forward(&mut batch, &tokens, &wanted)?
        {
            let slot = |&row: &u32| batch.slots()[row as usize];
            let slots: Vec<_> = wanted.iter().map(slot).collect();
            self.states.keep(&slots, &hidden)?;
        }
        if reads.is_empty() {
            return Ok(());
        }
        let slots = distinct(reads.iter().map(|read| read.slot));
        let hidden = self.states.gather(&slots)?;
        let allowed: Option<Vec<_>> = reads.iter().map(|read| read.readout.allowed()).collect();
        // A GPU has all the logits sooner than it has gathered some weights.
        let columns = allowed
            .filter(|_| self.ops.gpu().is_none())
            .map(|allowed| distinct(allowed.into_iter().flatten().copied()));
        let logits = self.decoder.logits(&hidden, columns.as_deref())?;
        let rows: Vec<_> = reads
            .iter()
            .map(|read| {
                (
                    slots.partition_point(|&slot| slot < read.slot),
                    read.readout,
                )
            })
            .collect();
        let readings = readout::read(
            self.ops,
            &logits,
            columns.as_deref(),
            &rows,
            self.known_tokens,
        )?;
        for (read, readings) in reads.iter().zip(readings) {
            answers[read.request].readings[read.query] = readings;
        }
        Ok(())
    }
}

fn sorted<T>(items: &[T], key: impl Fn(&T) -> &Vec<Token>) -> Vec<(usize, &T)> {
    let mut items: Vec<_> = items.iter().enumerate().collect();
    items.sort_by_key(|(_, item)| key(item));
    items
}

fn distinct(values: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}
