//! The Zero-Shot Planner (Huang et al., ICML 2022): free English steps after one retrieved example, each translated
//! into the most similar admissible action. The whole plan is written before its first step is taken.

use std::vec;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::brief::Brief;
use super::english::say;
use super::outcome::Assistant;
use super::recipe::ZeroShotRecipe;
use super::similar::rank;
use super::{Agent, Ending, Planner};
use crate::lm::{Embedder, Sampling};
use crate::world::{Action, Object, Schema, Verb};

const STEP_TOKENS: usize = 32;

/// A house has tens of thousands of actions, so only those of the most similar verbs and classes are compared.
const VERBS: usize = 4;
const CLASSES: usize = 3;

/// A line less similar than this to every action is no step, and ends the plan.
const LEAST_SIMILARITY: f32 = 0.5;

pub struct ZeroShot {
    assistant: Assistant,
    plan: vec::IntoIter<Action>,
    ending: Ending,
}

impl ZeroShot {
    pub fn write(brief: &Brief, recipe: ZeroShotRecipe, agent: &mut Agent) -> Result<Self> {
        let (embedder, schema) = (brief.tools.embedder()?, agent.schema().clone());
        let english = |plan: &[Action]| {
            plan.iter()
                .map(|action| say(action, &schema.verbs))
                .collect::<Vec<_>>()
        };
        let ranked = rank(embedder, &brief.task.name, &brief.examples, |example| {
            example.task.clone()
        })?;
        let example = ranked.first().map(|(example, _)| {
            anyhow::Ok(
                json!({ "task": example.task, "steps": english(&example.actions(&schema.verbs)?) }),
            )
        });
        let (example, mut plan) = (example.transpose()?, Vec::new());
        let ending = loop {
            let sampling = Sampling {
                max_tokens: STEP_TOKENS,
                stop: vec!["\n".into()],
                ..Sampling::default()
            };
            let variables = json!({ "example": example, "steps": english(&plan) });
            let line = brief.greedy(agent, "zero-shot", variables, sampling)?.text;
            match translate(&line, &schema, embedder)? {
                None if plan.is_empty() => break Ending::OutOfPlans,
                None => break Ending::Finished,
                Some(_) if plan.len() == recipe.max_steps => break Ending::CutOff,
                Some(action) => plan.push(action),
            }
        };
        Ok(Self {
            assistant: Assistant::new(recipe.help, agent)?,
            plan: plan.into_iter(),
            ending,
        })
    }
}

fn translate(line: &str, schema: &Schema, embedder: &dyn Embedder) -> Result<Option<Action>> {
    let line = line.trim().trim_end_matches('.').to_lowercase();
    if line.is_empty() || line == "done" {
        return Ok(None);
    }
    let classes = rank(embedder, &line, schema.classes(), ToString::to_string)?;
    let objects = classes.into_iter().take(CLASSES).map(|(class, _)| Object {
        class: class.clone(),
        number: 1,
    });
    let objects: Vec<_> = objects.collect();
    let action = |verb: &Verb, args| Action {
        verb: verb.name.clone(),
        args,
    };
    let nearest = |verb: &&Verb| {
        say(
            &action(verb, objects.iter().take(verb.arity).cloned().collect()),
            &schema.verbs,
        )
    };
    let verbs = rank(embedder, &line, &schema.verbs, nearest)?
        .into_iter()
        .take(VERBS);
    let actions = verbs.flat_map(|(verb, _)| {
        objects
            .iter()
            .cloned()
            .permutations(verb.arity)
            .map(|args| action(verb, args))
    });
    let best = rank(embedder, &line, actions, |action| {
        say(action, &schema.verbs)
    })?
    .into_iter()
    .next();
    Ok(best
        .filter(|&(_, similarity)| similarity >= LEAST_SIMILARITY)
        .map(|(action, _)| action))
}

impl Planner for ZeroShot {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let Some(action) = self.plan.next() else {
            return Ok(Some(self.ending));
        };
        let outcome = self.assistant.act(&action, agent)?;
        Ok(outcome.is_err().then_some(Ending::OutOfCorrections))
    }
}
