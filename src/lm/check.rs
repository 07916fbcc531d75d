//! Compares a whole model on a GPU with the same on the CPU. The kernels' own checks leave out what lies between
//! them: padding, work lists that change under a recorded graph, and the kept states.

use std::path::Path;

use anyhow::{Context, Result};

use super::ops::{self, Check, Kernel, Ops};
use super::{Engine, LanguageModel, Options, Sampling};

/// Compares the fast kernels with their plain forms on random input, and on a GPU also a tiny model. Takes a moment.
pub fn check(ops: Ops, seed: u64) -> Result<Vec<Check>> {
    let mut checks = ops::check(ops, seed)?;
    if ops.gpu().is_some() {
        checks.push(whole_model(ops, false)?);
        checks.push(whole_model(ops, true)?);
    }
    Ok(checks)
}

/// The error is the largest difference between log-probabilities.
fn whole_model(ops: Ops, int8: bool) -> Result<Check> {
    // Rounding activations to bytes moves each token's log-probability a little, and a choice sums up to four.
    let (weights, tolerance) = if int8 { ("int8", 4e-2) } else { ("F16", 2e-3) };
    let operation = format!("a tiny model, {weights}");
    let run = |ops| logprobs(ops, int8).with_context(|| format!("cannot check {operation}"));
    let fast = run(ops)?;
    let plain = run(Ops::new(Some(Kernel::Plain))?)?;
    let errors = fast.iter().zip(plain).map(|(a, b)| (a - b).abs() as f32);
    let error = errors.max_by(f32::total_cmp).unwrap_or(f32::NAN);
    Ok(Check {
        operation,
        error,
        ok: error < tolerance,
    })
}

/// The same bucket comes up more than twice, so it runs directly, is recorded, and is replayed on other rows.
fn logprobs(ops: Ops, int8: bool) -> Result<Vec<f64>> {
    let options = Options {
        kv_cache_bytes: Some(2 << 20),
        int8,
        ..Options::default()
    };
    let engine = Engine::load_with(ops, Path::new("random:tiny"), &options)?;
    let session = engine.session();
    let prompt = "Walk to the table, 0123456789. ".repeat(17).into();
    let mut logprobs = Vec::new();
    for choices in [
        ["12", "34"],
        ["567", "89"],
        ["3210", "32"],
        ["77", "888"],
        ["999", "444"],
        ["6543", "0"],
    ] {
        logprobs.extend(session.score(&prompt, &choices.map(String::from))?);
    }
    let sampling = Sampling {
        temperature: 0.0,
        max_tokens: 4,
        grammar: Some("[a-c]{9}".into()),
        ..Sampling::default()
    };
    logprobs.push(session.sample(&prompt, &sampling)?[0].logprob);
    Ok(logprobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_on_the_emulated_gpu_scores_and_samples_as_on_the_cpu() {
        for int8 in [false, true] {
            let check = whole_model(Ops::emulated_gpu(), int8).unwrap();
            assert!(check.ok, "{check:?}");
        }
    }
}
