//! Readouts on the GPU.

use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};

use super::Gpu;
use crate::lm::ops::readout::{NOT_FINITE, Reading, Readout};

/// The words of the kernel's `Read`.
const READ: usize = 9;

impl Gpu {
    /// Each read names its row of the full logits. Tokens are drawn with the same probabilities as on the CPU, but
    /// one number need not draw the same token.
    pub fn read(
        &self,
        logits: &Tensor,
        reads: &[(usize, &Readout)],
        known: usize,
    ) -> Result<Vec<Vec<Reading>>> {
        let ((rows, vocabulary), mut list, mut counts) =
            (logits.dims2()?, vec![0; READ * reads.len()], Vec::new());
        for (index, &(row, readout)) in reads.iter().enumerate() {
            let (allowed, start) = (readout.allowed().unwrap_or_default(), list.len());
            list.extend(allowed);
            let (tokens, settings) = match readout {
                Readout::Logprobs(tokens) => {
                    list.extend(tokens);
                    (&tokens[..], [0; 3])
                }
                Readout::Draw(draw) => {
                    list.extend(
                        draw.uniforms
                            .iter()
                            .map(|&uniform| (uniform as f32).to_bits()),
                    );
                    let temperature = if draw.temperature.is_normal() {
                        draw.temperature
                    } else {
                        0.0
                    };
                    (allowed, [1, temperature.to_bits(), draw.top_p.to_bits()])
                }
            };
            ensure!(
                row < rows && tokens.iter().all(|&token| (token as usize) < vocabulary),
                "a read is outside the logits"
            );
            let (inputs, answered) = (start + allowed.len(), counts.iter().sum());
            counts.push(list.len() - inputs);
            let places = [
                row,
                start,
                allowed.len(),
                inputs,
                list.len() - inputs,
                answered,
            ]
            .map(|word| word as u32);
            list[READ * index..][..READ].copy_from_slice(&[&places[..], &settings].concat());
        }
        let shape = [counts.iter().sum::<usize>().max(1), 2];
        let (list, answers) = (
            Tensor::new(list, &self.device)?,
            Tensor::zeros(&shape, DType::F32, &self.device)?,
        );
        let inputs = [
            self.at(logits, DType::F32, &[rows, vocabulary])?,
            vocabulary as u64,
            known as u64,
        ];
        let outputs = [
            self.at(&list, DType::U32, list.dims())?,
            self.at(&answers, DType::F32, &shape)?,
        ];
        // SAFETY: every row and token in the list is within the logits, and there is an answer for each input.
        unsafe { self.launch("read_out", [reads.len(), 1, 1], 1024, &[&inputs, &outputs])? };
        let answers: Vec<f32> = answers.flatten_all()?.to_vec1()?;
        ensure!(answers.iter().all(|answer| answer.is_finite()), NOT_FINITE);
        let mut readings = answers.chunks(2).map(|answer| Reading {
            token: answer[0] as u32,
            logprob: answer[1].into(),
        });
        Ok(counts
            .into_iter()
            .map(|count| readings.by_ref().take(count).collect())
            .collect())
    }
}
