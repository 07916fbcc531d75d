//! The two mutations, in which the model writes rules.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::policy::Rule;
use super::{Experience, Policy};
use crate::lm::Sampling;
use crate::planner::{Tools, any_of};

const SENTENCE: &str = r"[A-Z][a-zA-Z ,']{12,110}\.";
const SENTENCE_TOKENS: usize = 40;
const REMOVE: &str = "remove";

pub struct Writer<'a> {
    pub tools: Tools<'a>,
    /// They show the model what can be said in this world.
    pub seeds: &'a [Policy],
    pub seed: u64,
}

impl Writer<'_> {
    /// Sentence mutation (equation 7). If the reply is cut off or malformed, the sentences stay.
    pub fn rewrite(&self, rules: Vec<Rule>) -> Result<Vec<Rule>> {
        if rules.is_empty() {
            return Ok(rules);
        }
        let grammar = (1..=rules.len())
            .map(|number| format!(r"{number}\. {}", self.form()))
            .join(r"\n");
        let reply = self.write(
            "rewrite.jinja",
            json!({ "rules": sentences(&rules) }),
            grammar,
            rules.len(),
        )?;
        let lines = reply
            .lines()
            .filter_map(|line| Some(line.split_once(". ")?.1.to_owned()))
            .collect_vec();
        Ok(if lines.len() == rules.len() {
            rules.iter().map(|(module, _)| *module).zip(lines).collect()
        } else {
            rules
        })
    }

    /// Experience-guided mutation (equation 9): the model rewrites or removes one rule. `near` has the best first.
    pub fn revise(&self, policy: &Policy, near: &[&Experience]) -> Result<Policy> {
        let (mut rules, [best, worst]) = (policy.rules(), [near[0], near[near.len() - 1]]);
        let record = |one: &Experience, other: &Experience| {
            let own = sentences(&one.policy.difference(&other.policy))
                .into_iter()
                .tail(3)
                .cloned()
                .collect_vec();
            json!({ "score": (100.0 * one.success).round() as u8, "behaviour": one.behaviour, "rules": own })
        };
        let variables = json!({ "rules": sentences(&rules), "best": record(best, worst), "worst": record(worst, best) });
        let removal = if rules.len() > 1 {
            format!("|{REMOVE}")
        } else {
            String::new()
        };
        let grammar = format!(
            r"Rule ({}): ({}{removal})",
            (1..=rules.len()).join("|"),
            self.form()
        );
        let reply = self.write("revise.jinja", variables, grammar, 1)?;
        let edit = reply
            .strip_prefix("Rule ")
            .and_then(|reply| reply.split_once(": "));
        let place = |number: &str| {
            number
                .parse::<usize>()
                .ok()?
                .checked_sub(1)
                .filter(|&place| place < rules.len())
        };
        match edit.and_then(|(number, edit)| Some((place(number)?, edit))) {
            Some((place, REMOVE)) => drop(rules.remove(place)),
            Some((place, sentence)) => rules[place].1 = sentence.into(),
            None => {}
        }
        Ok(Policy::from_rules(rules))
    }

    fn known(&self) -> Vec<String> {
        self.seeds
            .iter()
            .flat_map(Policy::rules)
            .map(|(_, rule)| rule)
            .unique()
            .collect()
    }

    /// What a new rule may look like. Left free, a small model drifts into words that no prompt ever holds, so where
    /// all the seeds' rules are conditions and a conclusion, new ones are made of the same parts.
    fn form(&self) -> String {
        let known = self.known();
        let parts: Option<Vec<_>> = known.iter().map(|rule| rule.rsplit_once(". ")).collect();
        parts.map_or(SENTENCE.into(), |parts| {
            let conditions = any_of(
                parts
                    .iter()
                    .flat_map(|(conditions, _)| conditions.split(". "))
                    .unique(),
            );
            format!(
                r"({conditions}\. ){{1,2}}{}",
                any_of(parts.iter().map(|(_, conclusion)| conclusion).unique())
            )
        })
    }

    /// The reply, or nothing if it was cut off.
    fn write(
        &self,
        template: &str,
        mut variables: Value,
        grammar: String,
        count: usize,
    ) -> Result<String> {
        let Tools { model, prompts, .. } = self.tools;
        variables["known"] = json!(self.known());
        let (seed, max_tokens) = (self.seed, count * SENTENCE_TOKENS);
        let sampling = Sampling {
            seed,
            max_tokens,
            temperature: 1.0,
            grammar: Some(grammar),
            ..Sampling::default()
        };
        let samples = model.sample(
            &model.chat(&prompts.messages(template, variables)?)?,
            &sampling,
        )?;
        Ok(samples
            .into_iter()
            .filter(|sample| sample.finished)
            .map(|sample| sample.text)
            .collect())
    }
}

fn sentences(rules: &[Rule]) -> Vec<&String> {
    rules.iter().map(|(_, sentence)| sentence).collect()
}
