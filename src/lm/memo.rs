//! Answers that the engine has given before. Methods that begin alike, such as all that sample the same plans, then
//! pay for that beginning once.

use std::mem::take;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::ops::readout::Readout;
use super::passes::{Answer, Request};

/// Readings in one generation: some tens of megabytes, and far more than the episodes in play produce.
const GENERATION: usize = 1 << 19;

#[derive(Default)]
pub struct Memo(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: FxHashMap<[u8; 32], Answer>,
    old: FxHashMap<[u8; 32], Answer>,
    readings: usize,
}

impl Memo {
    /// The earlier answer to an equal request, or else that of `ask`.
    pub fn recall(
        &self,
        request: Request,
        ask: impl FnOnce(Request) -> Result<Answer>,
    ) -> Result<Answer> {
        let (key, lock) = (key(&request), || {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        });
        let known = |memo: &Generations| memo.young.get(&key).or(memo.old.get(&key)).cloned();
        if let Some(answer) = known(&lock()) {
            return Ok(answer);
        }
        let (answer, mut memo) = (ask(request)?, lock());
        if memo.readings > GENERATION {
            *memo = Generations {
                old: take(&mut memo.young),
                ..Generations::default()
            };
        }
        memo.readings += answer.readings.iter().map(Vec::len).sum::<usize>();
        memo.young.insert(key, answer.clone());
        Ok(answer)
    }
}

fn key(request: &Request) -> [u8; 32] {
    let mut hash = Sha256::new();
    let mut part = |kind: u8, bytes: &[u8]| {
        hash.update([kind]);
        hash.update(bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    part(0, bytemuck::cast_slice(&request.prompt));
    for query in &request.queries {
        part(1, bytemuck::cast_slice(&query.tail));
        match &query.readout {
            Readout::Logprobs(tokens) => part(2, bytemuck::cast_slice(tokens)),
            Readout::Draw(draw) => {
                part(3, bytemuck::cast_slice(&draw.uniforms));
                part(4, bytemuck::cast_slice(&[draw.temperature, draw.top_p]));
                draw.allowed
                    .iter()
                    .for_each(|allowed| part(5, bytemuck::cast_slice(allowed)));
            }
        }
    }
    hash.finalize().into()
}
