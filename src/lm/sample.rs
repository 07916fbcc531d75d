//! Sampling. The samples walk the KV tree together and part only where they draw different tokens.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Context, Result, ensure};
use llguidance::Matcher;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::grammar;
use super::ops::readout::{Draw, Reading, Readout};
use super::passes::{Query, Request};
use super::scheduler::fitting;
use super::tokenizer::Tokenizer;
use super::{MAX_SAMPLES, Prompt, Sample, Sampling, Session, Token};

/// Copies of a matcher take turns at one lexer. Up to so many branches get their own, which costs memory.
const OWN_LEXERS: usize = 64;

impl Sampling {
    pub fn validate(&self) -> Result<()> {
        let Self {
            temperature, top_p, ..
        } = *self;
        ensure!(
            (1..=MAX_SAMPLES).contains(&self.streams.len()),
            "the number of samples must be from 1 to {MAX_SAMPLES}"
        );
        ensure!(
            temperature >= 0.0 && temperature.is_finite(),
            "the temperature must be 0 or more, not {temperature}"
        );
        ensure!(
            top_p > 0.0 && top_p <= 1.0,
            "top-p must be above 0 and at most 1, not {top_p}"
        );
        ensure!(self.max_tokens > 0, "a sample needs at least one token");
        ensure!(
            self.stop.iter().all(|stop| !stop.is_empty()),
            "a stop string cannot be empty"
        );
        Ok(())
    }
}

pub fn sample(session: &Session, prompt: &Prompt, sampling: &Sampling) -> Result<Vec<Sample>> {
    sampling.validate()?;
    let engine = session.engine;
    let (space, prompt) = (prompt.space(), engine.encode(prompt)?);
    engine.admit(prompt.len(), sampling.max_tokens)?;
    let stream = |number: usize| {
        let mut stream = ChaCha8Rng::seed_from_u64(sampling.seed);
        stream.set_stream(number as u64);
        stream
    };
    let mut sampler = Sampler {
        tokenizer: &engine.tokenizer,
        pool: &engine.pool,
        sampling,
        space,
        streams: sampling.streams.clone().map(stream).collect(),
        branches: Vec::new(),
        samples: BTreeMap::new(),
    };
    let matcher = sampling
        .grammar
        .as_deref()
        .map(|regex| engine.grammars.matcher(space, regex))
        .transpose()?;
    let root = Branch {
        members: (0..sampling.streams.len()).collect(),
        matcher,
        ..Branch::default()
    };
    sampler.advance(vec![(root, None)])?;

    let call = engine.scheduler.open()?;
    while !sampler.branches.is_empty() {
        // Branches that the cache has no room for wait their turn; otherwise all would evict each other at every step.
        let lengths = sampler.branches.iter().map(|branch| branch.tokens.len());
        let count = fitting(lengths, engine.capacity - prompt.len());
        let later = sampler.branches.split_off(count);
        let mut now = take(&mut sampler.branches);
        let ask = |queries| {
            let prompt = prompt.clone();
            session.ask(&call, Request { prompt, queries })
        };
        let readings = ask(now.iter().map(|branch| sampler.query(branch)).collect())?;
        if sampling.measure_mask {
            let queries = now.iter().map(Branch::mask_query).collect::<Result<_>>()?;
            for (branch, allowed) in now.iter_mut().zip(ask(queries)?) {
                let kept: f64 = allowed.iter().map(|reading| reading.logprob.exp()).sum();
                branch.mass_removed = Some((1.0 - kept).max(branch.mass_removed.unwrap_or(0.0)));
            }
        }
        let mut alive = now.len() + later.len();
        let mut forks = Vec::new();
        for (branch, readings) in now.into_iter().zip(readings) {
            forks.extend(branch.fork(&readings, &mut alive));
        }
        sampler.advance(forks)?;
        sampler.branches.extend(later);
    }
    let samples: Vec<Sample> = sampler.samples.into_values().collect();
    session.bill(prompt.len() + samples.iter().map(|sample| sample.tokens).sum::<usize>());
    Ok(samples)
}

struct Sampler<'a> {
    tokenizer: &'a Tokenizer,
    pool: &'a ThreadPool,
    sampling: &'a Sampling,
    /// What a reply starts with, which is left out of the samples.
    space: &'a str,
    streams: Vec<ChaCha8Rng>,
    /// Those that are unfinished.
    branches: Vec<Branch>,
    samples: BTreeMap<usize, Sample>,
}

#[derive(Clone, Default)]
struct Branch {
    /// The samples that have agreed so far.
    members: Vec<usize>,
    tokens: Vec<Token>,
    text: Vec<u8>,
    draws: Vec<(usize, f64)>,
    mass_removed: Option<f64>,
    matcher: Option<Matcher>,
    /// The tokens that the grammar allows next.
    allowed: Option<Vec<Token>>,
}

impl Branch {
    /// Asks what the model thinks of the allowed tokens without the grammar.
    fn mask_query(&self) -> Result<Query> {
        let allowed = self.allowed.clone();
        Ok(Query {
            tail: self.tokens.clone(),
            readout: Readout::Logprobs(allowed.context("only a grammar's mask can be measured")?),
        })
    }

    /// A branch for each token that the members drew. `alive` counts all the branches of the call.
    fn fork(mut self, readings: &[Reading], alive: &mut usize) -> Vec<(Self, Option<Reading>)> {
        self.allowed = None;
        let mut groups = BTreeMap::new();
        for (member, &reading) in take(&mut self.members).into_iter().zip(readings) {
            let (_, members) = groups.entry(reading.token).or_insert((reading, Vec::new()));
            members.push(member);
        }
        let copies = std::iter::repeat_n(self, groups.len());
        let mut forks = Vec::new();
        for (mut branch, (reading, members)) in copies.zip(groups.into_values()) {
            if !forks.is_empty() {
                *alive += 1;
                if *alive <= OWN_LEXERS {
                    branch.matcher = branch.matcher.as_ref().map(Matcher::deep_clone);
                }
            }
            branch.members = members;
            forks.push((branch, Some(reading)));
        }
        forks
    }

    fn into_sample(self, space: &str, finished: bool) -> Sample {
        let text = self
            .text
            .strip_prefix(space.as_bytes())
            .unwrap_or(&self.text);
        Sample {
            text: String::from_utf8_lossy(text).into_owned(),
            logprob: self
                .draws
                .iter()
                .fold(0.0, |sum, (_, logprob)| sum + logprob),
            tokens: self.tokens.len(),
            finished,
            mass_removed: self.mass_removed,
            draws: self.draws,
        }
    }
}

impl Sampler<'_> {
    fn query(&mut self, branch: &Branch) -> Query {
        let uniform =
            |&member: &usize| (self.streams[member].next_u64() >> 11) as f64 / (1_u64 << 53) as f64;
        let draw = Draw {
            uniforms: branch.members.iter().map(uniform).collect(),
            temperature: self.sampling.temperature,
            top_p: self.sampling.top_p,
            allowed: branch.allowed.clone(),
        };
        Query {
            tail: branch.tokens.clone(),
            readout: Readout::Draw(draw),
        }
    }

    /// Takes each branch to its next draw, or to its end.
    fn advance(&mut self, mut forks: Vec<(Branch, Option<Reading>)>) -> Result<()> {
        let extend = |(branch, drawn): &mut (Branch, _)| self.extend(branch, *drawn);
        // The masks of 50 branches can take longer than a GPU's pass.
        let flows: Result<Vec<_>> = if self.sampling.grammar.is_some() && forks.len() > 1 {
            self.pool
                .install(|| forks.par_iter_mut().map(extend).collect())
        } else {
            forks.iter_mut().map(extend).collect()
        };
        for ((mut branch, _), flow) in forks.into_iter().zip(flows?) {
            let Break(finished) = flow else {
                self.branches.push(branch);
                continue;
            };
            let members = take(&mut branch.members);
            let sample = branch.into_sample(self.space, finished);
            self.samples
                .extend(members.into_iter().map(|member| (member, sample.clone())));
        }
        Ok(())
    }

    /// Appends the drawn token and all that the grammar forces after it, which so needs no pass of its own.
    /// Breaks with whether the sample finished by itself.
    fn extend(&self, branch: &mut Branch, drawn: Option<Reading>) -> Result<ControlFlow<bool>> {
        let start = branch.text.len().saturating_sub(self.space.len());
        branch
            .draws
            .extend(drawn.map(|reading| (start, reading.logprob)));
        let mut tokens: Vec<Token> = drawn.iter().map(|reading| reading.token).collect();
        loop {
            for token in tokens {
                if let Break(finished) = self.push(branch, token)? {
                    return Ok(Break(finished));
                }
            }
            let Some(matcher) = &mut branch.matcher else {
                return Ok(Continue(()));
            };
            tokens = matcher.compute_ff_tokens();
            if tokens.is_empty() {
                let mask = matcher.compute_mask().map_err(grammar::reason).context(
                    "the grammar matches no text that the model can write, or is too complex",
                )?;
                branch.allowed = Some(mask.to_list());
                return Ok(Continue(()));
            }
        }
    }

    fn push(&self, branch: &mut Branch, token: Token) -> Result<ControlFlow<bool>> {
        branch.tokens.push(token);
        if self.tokenizer.ends().contains(&token) {
            return Ok(Break(true));
        }
        let before = branch.text.len();
        branch.text.extend(self.tokenizer.bytes(token));
        // A stop string may begin in an earlier token and end inside this one.
        let find = |stop: &String| {
            let first = (before + 1).saturating_sub(stop.len());
            (first..branch.text.len())
                .find(|&start| branch.text[start..].starts_with(stop.as_bytes()))
        };
        if let Some(start) = self.sampling.stop.iter().filter_map(find).min() {
            branch.text.truncate(start);
            return Ok(Break(true));
        }
        if let Some(matcher) = &mut branch.matcher {
            matcher.consume_token(token).map_err(grammar::reason)?;
            if matcher.is_stopped() {
                return Ok(Break(true));
            }
        }
        Ok(if branch.tokens.len() == self.sampling.max_tokens {
            Break(false)
        } else {
            Continue(())
        })
    }
}
