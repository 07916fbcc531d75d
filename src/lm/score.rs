//! Scoring: all choices as one token trie under the prompt.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::ops::readout::Readout;
use super::passes::{Query, Request};
use super::{MAX_SAMPLES, Prompt, Session, Token, shared_prefix};

pub fn score(session: &Session, prompt: &Prompt, choices: &[String]) -> Result<Vec<f64>> {
    ensure!(
        (1..=MAX_SAMPLES).contains(&choices.len()),
        "the number of choices must be from 1 to {MAX_SAMPLES}"
    );
    ensure!(
        choices.iter().all(|choice| !choice.is_empty()),
        "a choice cannot be empty"
    );
    let engine = session.engine;
    let alone = engine.encode(prompt)?;
    engine.admit(alone.len(), 1)?;
    let as_text = |choice: &String| prompt.choice(&engine.chat, choice);
    let choices = &choices.iter().map(as_text).collect::<Vec<_>>();
    // A token can span the join, so each choice is encoded with the prompt, and all are scored from where they part.
    let whole = engine.tokenizer.encode_replies(prompt, &alone, choices)?;
    let shared = whole
        .iter()
        .map(|tokens| shared_prefix(&alone, tokens).min(tokens.len() - 1))
        .min()
        .unwrap_or(0);
    ensure!(
        shared > 0,
        "the prompt is too short: it merges with a choice into one token, which nothing precedes"
    );
    let tails: Vec<&[Token]> = whole.iter().map(|tokens| &tokens[shared..]).collect();
    engine.admit(
        shared,
        tails.iter().map(|tail| tail.len()).max().unwrap_or(0),
    )?;

    // For each node of the trie: the choices that pass through it.
    let mut trie: BTreeMap<&[Token], Vec<usize>> = BTreeMap::new();
    for (choice, tail) in tails.iter().enumerate() {
        (0..tail.len()).for_each(|depth| trie.entry(&tail[..depth]).or_default().push(choice));
    }
    let query = |(node, through): (&&[Token], &Vec<usize>)| Query {
        tail: node.to_vec(),
        readout: Readout::Logprobs(
            through
                .iter()
                .map(|&choice| tails[choice][node.len()])
                .collect(),
        ),
    };
    let request = Request {
        prompt: alone[..shared].to_vec(),
        queries: trie.iter().map(query).collect(),
    };
    let readings = session.ask(&engine.scheduler.open()?, request)?;

    let mut logprobs = vec![0.0; choices.len()];
    for (&choice, reading) in trie.values().flatten().zip(readings.iter().flatten()) {
        logprobs[choice] += reading.logprob;
    }
    session.bill(shared + tails.iter().map(|tail| tail.len()).sum::<usize>());
    Ok(logprobs)
}
