//! Which of the world's kinds a noun means, as `bin` means `trashcan` and `fruit` means several.
//!
//! A small model that may answer "none" does so far too often. So it must first propose names, and is then asked of
//! each whether it is the very thing.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::phrase::{Phrase, stems};
use crate::lm::{Sampling, probabilities};
use crate::planner::brief::Brief;
use crate::planner::english::words;
use crate::planner::{Agent, Lever, Solving, any_of};

/// How often the model proposes.
const PROPOSALS: usize = 8;

/// The most names that are checked for one thing, and for several.
const CANDIDATES: usize = 3;
const PLURAL_CANDIDATES: usize = 8;

/// Enough for three or four other words.
const SYNONYM_TOKENS: usize = 12;

/// How likely the model must find a yes. A noun that such worlds know as a kind of its own, as they know `laptop` beside
/// `computer`, is seldom another word for something else.
const CONVICTION: f64 = 0.3;
const CONVICTION_FOR_A_PLURAL: f64 = 0.56;
const CONVICTION_FOR_ANOTHER_KIND: f64 = 0.85;

pub struct Namer<'a> {
    brief: Option<Brief<'a>>,
    /// By the noun, and whether it is for several things.
    kinds: HashMap<(String, bool), Vec<String>>,
}

impl<'a> Namer<'a> {
    pub fn new(brief: Brief<'a>, solving: Solving) -> Self {
        Self {
            brief: solving.uses(Lever::Names).then_some(brief),
            kinds: HashMap::new(),
        }
    }

    /// There are none if the world has no such thing.
    pub fn kinds(
        &mut self,
        phrase: &Phrase,
        suitable: &[String],
        agent: &mut Agent,
    ) -> Result<Vec<String>> {
        let Some(brief) = &self.brief else {
            return Ok(Vec::new());
        };
        let noun = &phrase.noun;
        let is_plural = phrase.count.limit() > 1;
        let key = (noun.clone(), is_plural);
        if let Some(kinds) = self.kinds.get(&key) {
            return Ok(kinds.clone());
        }
        // With the world's list before it, the model goes by spelling. Without, it thinks of other words.
        let listed = from_the_list(brief, noun, suitable, is_plural, agent)?;
        let mut kinds = confirm(brief, phrase, &listed, agent)?;
        if kinds.is_empty() {
            let others = by_other_words(brief, noun, agent)?.into_iter();
            let (twice, once): (Vec<_>, Vec<_>) = others.partition(|kind| listed.contains(kind));
            kinds = confirm(brief, phrase, &once, agent)?;
            // The model's own idea, such as a hook for keys, need not be the very thing.
            if kinds.is_empty() && !phrase.is_said_in(&brief.task.name) {
                kinds.extend(twice.into_iter().take(1));
            }
        }
        if !kinds.is_empty() {
            let names = kinds.iter().map(|kind| words(kind)).join(", ");
            agent.note(format!("\"{noun}\" is taken to mean {names}"));
        }
        self.kinds.insert(key, kinds.clone());
        Ok(kinds)
    }
}

/// The kinds that the model picks from the world's list, the likeliest first.
fn from_the_list(
    brief: &Brief,
    noun: &str,
    suitable: &[String],
    is_plural: bool,
    agent: &mut Agent,
) -> Result<Vec<String>> {
    let kinds: HashMap<_, _> = suitable
        .iter()
        .map(|kind| (words(kind), kind.clone()))
        .collect();
    let name = any_of(kinds.keys().sorted());
    let limit = if is_plural {
        PLURAL_CANDIDATES
    } else {
        CANDIDATES
    };
    let sampling = if is_plural {
        Sampling {
            temperature: 0.0,
            grammar: Some(format!(r#"{name}("?, "?{name}){{0,{limit}}}(\."?|"\.?)"#)),
            ..Sampling::default()
        }
    } else {
        Sampling {
            streams: 0..PROPOSALS,
            seed: brief.task.seed,
            temperature: 1.0,
            grammar: Some(format!(r#"{name}[."]"#)),
            ..Sampling::default()
        }
    };
    let variables = json!({ "noun": noun, "is_plural": is_plural });
    let mut samples = brief.sample(agent, "noun", variables, &sampling)?;
    samples.sort_by(|a, b| b.logprob.total_cmp(&a.logprob));
    let names = samples.iter().flat_map(|sample| sample.text.split(", "));
    let proposed = names.filter_map(|name| kinds.get(name.trim_matches(['"', '.'])));
    Ok(proposed.unique().take(limit).cloned().collect())
}

/// The kinds that go by one of the model's other words for a noun, or by one of the noun's own.
fn by_other_words(brief: &Brief, noun: &str, agent: &mut Agent) -> Result<Vec<String>> {
    let sampling = Sampling {
        max_tokens: SYNONYM_TOKENS,
        stop: vec!["\n".into()],
        ..Sampling::default()
    };
    let synonyms = brief
        .greedy(agent, "synonyms", json!({ "noun": noun }), sampling)?
        .text;
    let names = synonyms.split(',').map(str::trim).chain(noun.split(' '));
    let schema = agent.schema();
    let kinds = names.flat_map(|name| schema.classes().filter(move |kind| goes_by(kind, name)));
    Ok(kinds.unique().take(CANDIDATES).cloned().collect())
}

/// Whether a kind's name is or ends in a word, as a wine glass is a glass.
fn goes_by(kind: &str, word: &str) -> bool {
    let name = format!(" {}", words(kind));
    stems(word)
        .chain([word])
        .any(|head| name.ends_with(&format!(" {head}")))
}

/// The candidates that are meant: all of them for several things, and the first for one.
fn confirm(
    brief: &Brief,
    phrase: &Phrase,
    candidates: &[String],
    agent: &mut Agent,
) -> Result<Vec<String>> {
    let mut kinds = Vec::new();
    for kind in candidates {
        let is_wanted = kinds.is_empty() || phrase.count.limit() > 1;
        if is_wanted && (goes_by(kind, &phrase.noun) || is_meant(brief, phrase, kind, agent)?) {
            kinds.push(kind.clone());
        }
    }
    Ok(kinds)
}

fn is_meant(brief: &Brief, phrase: &Phrase, kind: &str, agent: &mut Agent) -> Result<bool> {
    let domain = agent.described()?.domain();
    let is_a_kind = domain.kinds.iter().any(|kind| words(kind) == phrase.noun);
    let (template, conviction) = if phrase.count.limit() > 1 {
        ("member", CONVICTION_FOR_A_PLURAL)
    } else if is_a_kind {
        ("same", CONVICTION_FOR_ANOTHER_KIND)
    } else {
        ("same", CONVICTION)
    };
    let variables = json!({ "noun": phrase.noun, "name": words(kind) });
    let logprobs = brief.score(agent, template, variables, &[" yes".into(), " no".into()])?;
    Ok(probabilities(&logprobs)[0] >= conviction)
}
