//! The engine alone, on the work that `llama-batched-bench -pps` does.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::ops::readout::{Draw, Readout};
use super::passes::{Query, Request};
use super::{Engine, Token};

#[derive(Debug, serde::Serialize)]
pub struct Timings {
    pub prefill_seconds: f64,
    pub decode_seconds: f64,
    /// Of one decision under the prompt, if the context has room for it.
    pub score_seconds: Option<f64>,
    /// What the GPU has lost of its free memory since before the model loaded.
    pub device_bytes: Option<usize>,
}

/// A decision's new tokens of context, its children, and the tokens of each.
const DECISION: [usize; 3] = [150, 8, 6];

impl Engine {
    /// Computes a made-up prompt, then `new_tokens` passes of `samples` rows with full logits.
    /// Every continuation starts with a token of its own, so that none merge. `seed` chooses the prompt.
    /// Last comes the scoring of a fork.
    pub fn bench(
        &self,
        prompt_tokens: usize,
        samples: usize,
        new_tokens: usize,
        seed: u64,
    ) -> Result<Timings> {
        self.admit(prompt_tokens, new_tokens)?;
        let (vocabulary, needed) = (self.tokenizer.len(), prompt_tokens + samples * new_tokens);
        ensure!(
            samples <= vocabulary,
            "{samples} different samples need a vocabulary larger than {vocabulary}"
        );
        ensure!(
            needed <= self.capacity,
            "{needed} tokens do not fit the KV cache of {}; raise --kv-cache-mb",
            self.capacity
        );
        let token = |position: usize| (seed as usize).wrapping_add(position * 7919) % vocabulary;
        let prompt: Vec<Token> = (0..prompt_tokens)
            .map(|position| token(position) as Token)
            .collect();
        let (session, call) = (self.session(), self.scheduler.open()?);
        let pass = |tails: &[Vec<Token>]| {
            let greedy = || {
                Readout::Draw(Draw {
                    uniforms: vec![0.0],
                    temperature: 0.0,
                    top_p: 1.0,
                    allowed: None,
                })
            };
            let queries = tails
                .iter()
                .map(|tail| Query {
                    tail: tail.clone(),
                    readout: greedy(),
                })
                .collect();
            session.ask(
                &call,
                Request {
                    prompt: prompt.clone(),
                    queries,
                },
            )
        };

        let start = Instant::now();
        pass(&[Vec::new()])?;
        let prefill_seconds = start.elapsed().as_secs_f64();

        let start = Instant::now();
        let mut tails: Vec<Vec<Token>> = (0..samples as Token).map(|token| vec![token]).collect();
        for _ in 0..new_tokens {
            let readings = pass(&tails)?;
            tails
                .iter_mut()
                .zip(readings)
                .for_each(|(tail, readings)| tail.push(readings[0].token));
        }
        let decode_seconds = start.elapsed().as_secs_f64();

        let [context, children, length] = DECISION;
        let score = || {
            let prompt = (0..prompt_tokens + context)
                .map(|position| token(position) as Token)
                .collect();
            let query = |(child, depth)| Query {
                tail: vec![token(child) as Token; depth],
                readout: Readout::Logprobs(vec![0]),
            };
            let (queries, start) = (
                itertools::iproduct!(0..children, 0..length)
                    .map(query)
                    .collect(),
                Instant::now(),
            );
            session
                .ask(&call, Request { prompt, queries })
                .map(|_| start.elapsed().as_secs_f64())
        };
        let score_seconds = self
            .admit(prompt_tokens, context + length)
            .is_ok()
            .then(score)
            .transpose()?;
        let device_bytes = self
            .free_before
            .zip(self.ops.free_device_bytes()?)
            .map(|(was, is)| was.saturating_sub(is));
        Ok(Timings {
            prefill_seconds,
            decode_seconds,
            score_seconds,
            device_bytes,
        })
    }
}
