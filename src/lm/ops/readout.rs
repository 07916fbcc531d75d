//! What is read from one row's logits.

use anyhow::{Result, ensure};
use candle_core::Tensor;
use rayon::prelude::*;

use super::Ops;
use super::math::exp_shifted;
use crate::lm::Token;

pub(super) const NOT_FINITE: &str =
    "the model's logits are not finite: its weights are damaged, or its activations overflow f16";

pub enum Readout {
    /// The log-probabilities of these tokens under the whole vocabulary.
    Logprobs(Vec<Token>),
    Draw(Draw),
}

/// One token for each of `uniforms`, which lie in [0, 1).
pub struct Draw {
    pub uniforms: Vec<f64>,
    pub temperature: f32,
    pub top_p: f32,
    /// In ascending order. `None` allows every token.
    pub allowed: Option<Vec<Token>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub token: Token,
    pub logprob: f64,
}

/// Answers reads, each from its row of `logits`. That has a column for each token of `columns`, or for all.
pub fn read(
    ops: Ops,
    logits: &Tensor,
    columns: Option<&[Token]>,
    reads: &[(usize, &Readout)],
    known: usize,
) -> Result<Vec<Vec<Reading>>> {
    if let (Some(gpu), None) = (ops.gpu(), columns) {
        return gpu.read(logits, reads, known);
    }
    let logits = logits.to_vec2::<f32>()?;
    let column = |token: Token| {
        columns.map_or(token as usize, |columns| {
            columns.partition_point(|&other| other < token)
        })
    };
    let read = |&(row, readout): &(usize, &Readout)| {
        let allowed = readout
            .allowed()
            .map(|allowed| allowed.iter().map(|&token| logits[row][column(token)]));
        readout.read(
            ops,
            allowed.map(Vec::from_iter).as_ref().unwrap_or(&logits[row]),
            known,
        )
    };
    reads.par_iter().map(read).collect()
}

impl Readout {
    /// The tokens whose logits are needed, if not all.
    pub fn allowed(&self) -> Option<&[Token]> {
        match self {
            Self::Logprobs(_) => None,
            Self::Draw(draw) => draw.allowed.as_deref(),
        }
    }

    /// `logits` has an element for each allowed token. Those from `known` on stand for no text and are never drawn.
    fn read(&self, ops: Ops, logits: &[f32], known: usize) -> Result<Vec<Reading>> {
        ensure!(
            logits
                .iter()
                .fold(true, |finite, logit| finite & logit.is_finite()),
            NOT_FINITE
        );
        let peak = peak(logits);
        let total = sum(&exp_shifted(ops, logits, peak, 1.0)).ln();
        let indices = match self {
            Self::Logprobs(tokens) => tokens.iter().map(|&token| token as usize).collect(),
            Self::Draw(draw) => draw.indices(ops, &logits[..known.min(logits.len())]),
        };
        let reading = |index: usize| Reading {
            token: self
                .allowed()
                .map_or(index as Token, |allowed| allowed[index]),
            logprob: f64::from(logits[index] - peak) - total,
        };
        Ok(indices.into_iter().map(reading).collect())
    }
}

impl Draw {
    fn indices(&self, ops: Ops, logits: &[f32]) -> Vec<usize> {
        let peak = peak(logits);
        if !self.temperature.is_normal() {
            return vec![
                logits.iter().position(|&logit| logit == peak).unwrap_or(0);
                self.uniforms.len()
            ];
        }
        let weights = exp_shifted(ops, logits, peak, self.temperature.recip());
        let (total, top_p) = (sum(&weights), f64::from(self.top_p));
        // Tokens below this weight cannot add up to the tail that top-p cuts, so they need no sorting.
        let floor = ((1.0 - top_p) * total / weights.len() as f64) as f32;
        let mut candidates: Vec<usize> = (0..weights.len())
            .filter(|&index| weights[index] >= floor)
            .collect();
        if top_p < 1.0 {
            candidates.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        }
        let (mut mass, mut cumulative) = (0.0, Vec::new());
        for &index in &candidates {
            mass += f64::from(weights[index]);
            cumulative.push(mass);
            if mass >= top_p * total {
                break;
            }
        }
        self.uniforms
            .iter()
            .map(|uniform| candidates[cumulative.partition_point(|&sum| sum <= uniform * mass)])
            .collect()
    }
}

fn peak(logits: &[f32]) -> f32 {
    logits.iter().copied().fold(f32::MIN, f32::max)
}

fn sum(weights: &[f32]) -> f64 {
    weights.iter().map(|&weight| f64::from(weight)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each of four tokens is drawn by 1,000 evenly spaced numbers.
    fn counts(temperature: f32, top_p: f32) -> [usize; 4] {
        let uniforms = (0..1000).map(|i| (f64::from(i) + 0.5) / 1000.0).collect();
        let draw = Readout::Draw(Draw {
            uniforms,
            temperature,
            top_p,
            allowed: Some(vec![10, 11, 12, 13]),
        });
        let readings = draw
            .read(
                Ops::new(None).unwrap(),
                &[0.1_f32, 0.4, 0.2, 0.3].map(f32::ln),
                20,
            )
            .unwrap();
        assert!(
            readings
                .iter()
                .filter(|r| r.token == 11)
                .all(|r| (r.logprob - 0.4_f64.ln()).abs() < 1e-6)
        );
        [10, 11, 12, 13].map(|token| {
            readings
                .iter()
                .filter(|reading| reading.token == token)
                .count()
        })
    }

    #[test]
    fn draws_follow_temperature_and_top_p() {
        assert_eq!(counts(1.0, 1.0), [100, 400, 200, 300]);
        assert_eq!(counts(0.5, 1.0), [33, 534, 133, 300]);
        assert_eq!(counts(1.0, 0.65), [0, 571, 0, 429]);
        assert_eq!(counts(1.0, 1e-9), [0, 1000, 0, 0]);
        assert_eq!(counts(0.0, 1.0), [0, 1000, 0, 0]);
    }

    #[test]
    fn logits_that_are_not_finite_are_an_error() {
        assert!(
            Readout::Logprobs(vec![0])
                .read(Ops::new(None).unwrap(), &[1.0, f32::NAN], 2)
                .is_err()
        );
    }
}
