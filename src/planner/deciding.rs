//! Grounded deciding (Hu et al., ICLR 2024, section 3.3): the model weighs a fork's children by what the agent sees.

use anyhow::Result;
use serde_json::{Value, json};

use super::brief::Brief;
use super::tree::Fork;
use super::{Agent, Rule};
use crate::lm::{Sampling, probabilities};
use crate::text;

/// The paper's settings for its vote.
const VOTES: usize = 20;
const VOTE_TEMPERATURE: f32 = 0.7;

pub fn weigh(brief: &Brief, rule: Rule, fork: &Fork, agent: &mut Agent) -> Result<Vec<Vec<f64>>> {
    let focus: Vec<_> = fork
        .children
        .iter()
        .filter_map(|(next, _)| next.action().cloned())
        .collect();
    let variables = json!({
        "history": fork.history, "observation": agent.observe(&focus),
        "failures": fork.failures, "children": fork.lines,
    });
    let rotations = match rule {
        Rule::Text | Rule::TextMean => {
            return Ok(vec![by_text(brief, rule, fork, variables, agent)?]);
        }
        Rule::Letter | Rule::Vote => 1,
        Rule::LetterRotated => fork.lines.len(),
    };
    let letters = letters(fork.lines.len());
    let answers: Vec<_> = letters.iter().map(|letter| format!(" {letter}")).collect();
    let ask = |rotation: usize| {
        let (mut variables, mut lines) = (variables.clone(), fork.lines.clone());
        lines.rotate_left(rotation);
        (variables["children"], variables["letters"]) = (json!(lines), json!(letters));
        let mut weights = match rule {
            Rule::Vote => vote(brief, variables, &answers, agent)?,
            _ => probabilities(&brief.score(agent, "letters", variables, &answers)?),
        };
        weights.rotate_right(rotation);
        Ok(weights)
    };
    (0..rotations).map(ask).collect()
}

/// A verb fixes the number of objects, so no line is the start of another and none needs a terminator.
fn by_text(
    brief: &Brief,
    rule: Rule,
    fork: &Fork,
    variables: Value,
    agent: &mut Agent,
) -> Result<Vec<f64>> {
    let mut logprobs = brief.score(agent, "decide", variables, &fork.lines)?;
    if rule == Rule::TextMean {
        let count = |text| brief.tools.model.count_tokens(text);
        for (logprob, line) in logprobs.iter_mut().zip(&fork.lines) {
            // Even the empty text may have a BOS token.
            *logprob /= (count(line)? - count("")?) as f64;
        }
    }
    Ok(probabilities(&logprobs))
}

/// Each answer's share of the votes.
fn vote(
    brief: &Brief,
    variables: Value,
    answers: &[String],
    agent: &mut Agent,
) -> Result<Vec<f64>> {
    let sampling = Sampling {
        streams: 0..VOTES,
        seed: text::seed(&format!("{} {variables}", brief.task.seed)),
        temperature: VOTE_TEMPERATURE,
        top_p: 1.0,
        max_tokens: 8,
        grammar: Some(answers.join("|")),
        ..Sampling::default()
    };
    let votes = brief.sample(agent, "letters", variables, &sampling)?;
    let share = |answer: &String| {
        votes.iter().filter(|vote| vote.text == *answer).count() as f64 / votes.len() as f64
    };
    Ok(answers.iter().map(share).collect())
}

/// `A`, `B`, ..., or past 26 `AA`, `AB`, ...: all of one length, so that none is the start of another.
pub(super) fn letters(count: usize) -> Vec<String> {
    let length = count.saturating_sub(1).max(1).ilog(26) + 1;
    let letter = |index: usize, place| char::from(b'A' + (index / 26_usize.pow(place) % 26) as u8);
    (0..count)
        .map(|index| {
            (0..length)
                .rev()
                .map(|place| letter(index, place))
                .collect()
        })
        .collect()
}
