//! Parsers for argument values, so that a wrong one is refused before a model loads.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use clap::builder::{RangedU64ValueParser, TypedValueParser};
use globset::{Glob, GlobMatcher};
use tree_planner::lm::{MAX_SAMPLES, Sampling};

pub fn count(most: usize) -> RangedU64ValueParser<usize> {
    (1..=most as u64).into()
}

pub fn samples() -> RangedU64ValueParser<usize> {
    count(MAX_SAMPLES)
}

/// No context is longer.
pub fn tokens() -> RangedU64ValueParser<usize> {
    count(1 << 24)
}

pub fn threads() -> impl TypedValueParser<Value = NonZeroUsize> {
    count(1024).try_map(NonZeroUsize::try_from)
}

pub fn temperature(text: &str) -> Result<f32> {
    let temperature = text.parse()?;
    Sampling {
        temperature,
        ..Sampling::default()
    }
    .validate()
    .map(|()| temperature)
}

pub fn top_p(text: &str) -> Result<f32> {
    let top_p = text.parse()?;
    Sampling {
        top_p,
        ..Sampling::default()
    }
    .validate()
    .map(|()| top_p)
}

pub fn price(text: &str) -> Result<f64> {
    Some(text.parse()?)
        .filter(|price: &f64| price.is_finite() && *price >= 0.0)
        .context("a price is 0 or more")
}

/// Ends the program as for any wrong argument, if a check of several together has failed.
pub fn check(outcome: Result<()>) {
    if let Err(error) = outcome {
        clap::Error::raw(
            clap::error::ErrorKind::ValueValidation,
            format!("{error:#}\n"),
        )
        .exit();
    }
}

pub fn require(condition: bool, message: &'static str) {
    check(condition.then_some(()).context(message));
}

pub fn task(text: &str) -> Result<String> {
    ensure!(
        !text.trim().is_empty(),
        "the task is empty; say what to do, such as \"Throw away the newspaper\""
    );
    Ok(text.trim().into())
}

pub fn glob(text: &str) -> Result<GlobMatcher> {
    Ok(Glob::new(text)?.compile_matcher())
}

pub fn shard(text: &str) -> Result<(usize, usize)> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    shard
        .filter(|(index, count)| index < count)
        .context("write I/N with I from 0 to N - 1, such as 0/4")
}
