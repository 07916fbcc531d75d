//! Sampling. The samples walk the KV tree together and part only where they draw different tokens.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Context, Result, ensure};
use llguidance::Matcher;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::ops::readout::{Draw, Reading, Readout};
use super::passes::{Query, Request};
use super::scheduler::fitting;
use super::tokenizer::Tokenizer;
use super::{MAX_SAMPLES, Prompt, Sample, Sampling, Session, Token};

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
    sampler.advance(
        Branch {
            matcher,
            ..Branch::default()
        },
        (0..sampling.streams.len()).collect(),
        None,
    )?;

    let call = engine.scheduler.open()?;
    while !sampler.branches.is_empty() {
        // Branches that the cache has no room for wait their turn; otherwise all would evict each other at every step.
        let count = fitting(
            sampler
                .branches
                .iter()
                .map(|(branch, _)| branch.tokens.len()),
            engine.capacity - prompt.len(),
        );
        let later = sampler.branches.split_off(count);
        let mut now = std::mem::take(&mut sampler.branches);
        let queries = now
            .iter_mut()
            .map(|(branch, members)| sampler.query(branch, members))
            .collect::<Result<_>>()?;
        let readings = session.ask(
            &call,
            Request {
                prompt: prompt.clone(),
                queries,
            },
        )?;
        if sampling.measure_mask {
            let queries = now
                .iter_mut()
                .map(|(branch, _)| branch.mask_query())
                .collect::<Result<_>>()?;
            for ((branch, _), allowed) in now.iter_mut().zip(session.ask(
                &call,
                Request {
                    prompt: prompt.clone(),
                    queries,
                },
            )?) {
                let removed = 1.0
                    - allowed
                        .iter()
                        .map(|reading| reading.logprob.exp())
                        .sum::<f64>();
                branch.mass_removed = Some(removed.max(branch.mass_removed.unwrap_or(0.0)));
            }
        }
        for ((branch, members), readings) in now.into_iter().zip(readings) {
            sampler.fork(&branch, &members, &readings)?;
        }
        sampler.branches.extend(later);
    }
    let samples: Vec<Sample> = sampler.samples.into_values().collect();
    session.bill(prompt.len() + samples.iter().map(|sample| sample.tokens).sum::<usize>());
    Ok(samples)
}

struct Sampler<'a> {
    tokenizer: &'a Tokenizer,
    sampling: &'a Sampling,
    /// What a reply starts with, which is left out of the samples.
    space: &'a str,
    streams: Vec<ChaCha8Rng>,
    /// The unfinished branches, each with the samples that have agreed so far.
    branches: Vec<(Branch, Vec<usize>)>,
    samples: BTreeMap<usize, Sample>,
}

#[derive(Clone, Default)]
struct Branch {
    tokens: Vec<Token>,
    text: Vec<u8>,
    draws: Vec<(usize, f64)>,
    mass_removed: Option<f64>,
    matcher: Option<Matcher>,
}

impl Branch {
    fn allowed(&mut self) -> Result<Option<Vec<Token>>> {
        let mask = self.matcher.as_mut().map(Matcher::compute_mask).transpose();
        Ok(mask
            .context("the grammar matches no text that the model can write, or is too complex")?
            .map(|mask| mask.to_list()))
    }

    /// Asks what the model thinks of the allowed tokens without the grammar.
    fn mask_query(&mut self) -> Result<Query> {
        let allowed = self
            .allowed()?
            .context("only a grammar's mask can be measured")?;
        Ok(Query {
            tail: self.tokens.clone(),
            readout: Readout::Logprobs(allowed),
        })
    }
}

impl Sampler<'_> {
    fn query(&mut self, branch: &mut Branch, members: &[usize]) -> Result<Query> {
        let uniform =
            |&member: &usize| (self.streams[member].next_u64() >> 11) as f64 / (1_u64 << 53) as f64;
        let draw = Draw {
            uniforms: members.iter().map(uniform).collect(),
            temperature: self.sampling.temperature,
            top_p: self.sampling.top_p,
            allowed: branch.allowed()?,
        };
        Ok(Query {
            tail: branch.tokens.clone(),
            readout: Readout::Draw(draw),
        })
    }

    fn fork(&mut self, branch: &Branch, members: &[usize], readings: &[Reading]) -> Result<()> {
        let mut forks = BTreeMap::new();
        for (&member, &reading) in members.iter().zip(readings) {
            forks
                .entry(reading.token)
                .or_insert((reading, Vec::new()))
                .1
                .push(member);
        }
        forks
            .into_values()
            .try_for_each(|(reading, members)| self.advance(branch.clone(), members, Some(reading)))
    }

    fn advance(
        &mut self,
        mut branch: Branch,
        members: Vec<usize>,
        drawn: Option<Reading>,
    ) -> Result<()> {
        match self.extend(&mut branch, drawn)? {
            Continue(()) => self.branches.push((branch, members)),
            Break(finished) => {
                let text = String::from_utf8_lossy(
                    branch
                        .text
                        .strip_prefix(self.space.as_bytes())
                        .unwrap_or(&branch.text),
                )
                .into_owned();
                let sample = Sample {
                    text,
                    logprob: branch
                        .draws
                        .iter()
                        .fold(0.0, |sum, (_, logprob)| sum + logprob),
                    tokens: branch.tokens.len(),
                    finished,
                    mass_removed: branch.mass_removed,
                    draws: branch.draws,
                };
                self.samples
                    .extend(members.into_iter().map(|member| (member, sample.clone())));
            }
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
            tokens = branch
                .matcher
                .as_mut()
                .map(Matcher::compute_ff_tokens)
                .unwrap_or_default();
            if tokens.is_empty() {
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
            matcher.consume_token(token)?;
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
