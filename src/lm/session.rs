//! A handle to the engine that keeps one episode's account.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::kv_tree::{Found, KvTree};
use super::ops::Slot;
use super::ops::readout::{Reading, Readout};
use super::passes::{Answer, Query, Request};
use super::scheduler::Call;
use super::{
    Engine, LanguageModel, Message, Prompt, Sample, Sampling, Token, Tokens, shared_prefix,
};

pub struct Session<'a> {
    pub(super) engine: &'a Engine,
    start: Instant,
    account: Mutex<Account>,
}

struct Account {
    /// What a cache that served this session alone and never evicted would hold. Counting its new nodes keeps
    /// `computed` independent of what else the engine has run.
    seen: KvTree,
    /// The system texts of the openings. They count as cached even where a template moves them behind other turns.
    systems: Vec<Vec<Token>>,
    tokens: Tokens,
    /// Those that did go through the model for this session.
    rows: usize,
    /// The time spent waiting for answers, and this session's share of the passes that gave them.
    waited: Duration,
    share: Duration,
}

impl Engine {
    pub fn session(&self) -> Session<'_> {
        let (seen, tokens) = (KvTree::new(usize::MAX), Tokens::default());
        let account = Account {
            seen,
            systems: Vec::new(),
            tokens,
            rows: 0,
            waited: Duration::ZERO,
            share: Duration::ZERO,
        };
        Session {
            engine: self,
            start: Instant::now(),
            account: Mutex::new(account),
        }
    }
}

impl Session<'_> {
    /// Leaves `opening`, which all episodes of a run share, out of this session's computed tokens.
    pub fn assume_cached(&self, opening: &Prompt) -> Result<()> {
        let tokens = self.engine.tokenizer.encode(opening, None)?;
        let system = opening.system.as_deref().unwrap_or_default();
        let system = self.engine.tokenizer.encode_bare(system)?;
        let mut account = self.account();
        account.visit(None, &tokens);
        // The first and the last token can merge with what the template puts around them.
        if let [_, inner @ .., _] = &system[..] {
            account.systems.push(inner.to_vec());
        }
        Ok(())
    }

    /// The tokens and time that were really spent. [`LanguageModel`]'s account also charges for what others have cached.
    pub fn spent(&self) -> (Tokens, Duration) {
        let account = self.account();
        (
            Tokens {
                computed: account.rows,
                ..account.tokens
            },
            self.start.elapsed(),
        )
    }

    /// The log-probability of every token of the vocabulary, at each token of `continuation`.
    pub fn distributions(&self, prompt: &Prompt, continuation: &str) -> Result<Vec<Vec<f64>>> {
        let (engine, alone) = (self.engine, self.engine.encode(prompt)?);
        let continuation = prompt.choice(&engine.chat, continuation);
        let whole = engine.tokenizer.encode(prompt, Some(&continuation))?;
        let (prompt, tail) = whole.split_at(shared_prefix(&alone, &whole));
        engine.admit(prompt.len(), tail.len())?;
        let all = || Readout::Logprobs((0..engine.tokenizer.len() as Token).collect());
        let queries = (0..tail.len())
            .map(|end| Query {
                tail: tail[..end].to_vec(),
                readout: all(),
            })
            .collect();
        let readings = self.ask(
            &engine.scheduler.open()?,
            Request {
                prompt: prompt.to_vec(),
                queries,
            },
        )?;
        self.bill(whole.len());
        Ok(readings
            .iter()
            .map(|row| row.iter().map(|reading| reading.logprob).collect())
            .collect())
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn bill(&self, tokens: usize) {
        self.account().tokens.billed += tokens;
    }

    /// The readings for each query.
    pub(super) fn ask(&self, call: &Call, request: Request) -> Result<Vec<Vec<Reading>>> {
        let (counted, start) = (self.account().count(&request), Instant::now());
        let ask = |request| {
            let answer = call.ask(request)?;
            self.account().rows += answer.rows;
            let mut work = self.engine.work();
            *work = (work.0 + answer.rows, work.1 + answer.time);
            Ok(answer)
        };
        let Answer {
            readings,
            rows,
            time,
        } = match &self.engine.memo {
            Some(memo) => memo.recall(request, ask),
            None => ask(request),
        }?;
        // What another session has cached is charged at the mean, or a method's time would depend on what ran before.
        let (all_rows, all_time) = *self.engine.work();
        let spared = all_time.mul_f64(counted.saturating_sub(rows) as f64 / all_rows.max(1) as f64);
        let mut account = self.account();
        account.waited += start.elapsed();
        account.share += time + spared;
        Ok(readings)
    }
}

impl Account {
    /// Returns the tokens that are new to this session.
    fn count(&mut self, request: &Request) -> usize {
        let before = self.seen.len();
        let end = self.visit(None, &request.prompt);
        let first_new = request.prompt.len() - (self.seen.len() - before);
        for query in &request.queries {
            self.visit(end, &query.tail);
        }
        let new = self.seen.len() - before - self.system_tokens(&request.prompt, first_new);
        self.tokens.computed += new;
        new
    }

    /// How many of a prompt's tokens from `first` on belong to an opening's system text.
    fn system_tokens(&self, prompt: &[Token], first: usize) -> usize {
        let overlap = |system: &Vec<Token>| {
            let start = (0..prompt.len()).find(|&start| prompt[start..].starts_with(system))?;
            Some((start + system.len()).saturating_sub(start.max(first)))
        };
        self.systems.iter().filter_map(overlap).max().unwrap_or(0)
    }

    fn visit(&mut self, from: Option<Slot>, tokens: &[Token]) -> Option<Slot> {
        tokens.iter().fold(from, |parent, &token| {
            match self.seen.descend(parent, token) {
                Found::Cached(slot) | Found::New(slot) => Some(slot),
                Found::Full => unreachable!("this tree has no limit"),
            }
        })
    }
}

impl LanguageModel for Session<'_> {
    fn sample(&self, prompt: &Prompt, sampling: &Sampling) -> Result<Vec<Sample>> {
        super::sample::sample(self, prompt, sampling)
    }

    fn score(&self, prompt: &Prompt, choices: &[String]) -> Result<Vec<f64>> {
        super::score::score(self, prompt, choices)
    }

    fn chat(&self, messages: &[Message]) -> Result<Prompt> {
        self.engine.chat.prompt(messages)
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.engine.tokenize(text)?.len())
    }

    fn tokens(&self) -> Tokens {
        self.account().tokens
    }

    fn clock(&self) -> Duration {
        let account = self.account();
        (self.start.elapsed() + account.share).saturating_sub(account.waited)
    }
}
