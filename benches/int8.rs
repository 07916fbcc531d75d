//! What `--quantize int8` costs: `cargo bench --bench int8 -- MODEL TASKS PLANS`.
//!
//! The model at its stored precision plays dev tasks, and the int8 one is asked the same questions on the side.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tree_planner::experiment::suites::household::HouseholdSuite;
use tree_planner::lm::{
    Engine, LanguageModel, Message, Options, Prompt, Sample, Sampling, Session, Source, Tokens,
};
use tree_planner::planner::{Agent, Method, Prompts, Settings, Task, Tools};
use tree_planner::world::virtualhome::DEFAULT_HOUSE;

struct Shadowed<'a> {
    stored: Session<'a>,
    int8: Session<'a>,
    /// At each token of each task's first plan.
    divergences: Mutex<Vec<f64>>,
    /// For each decision, whether int8 makes another.
    changed: Mutex<Vec<bool>>,
}

impl LanguageModel for Shadowed<'_> {
    fn sample(&self, prompt: &Prompt, sampling: &Sampling) -> Result<Vec<Sample>> {
        let samples = self.stored.sample(prompt, sampling)?;
        let [stored, int8] = [&self.stored, &self.int8]
            .map(|session| session.distributions(prompt, &samples[0].text));
        let divergence = |(p, q): (Vec<f64>, Vec<f64>)| {
            p.iter().zip(q).map(|(p, q)| p.exp() * (p - q)).sum::<f64>()
        };
        self.divergences
            .lock()
            .unwrap()
            .extend(stored?.into_iter().zip(int8?).map(divergence));
        Ok(samples)
    }

    fn score(&self, prompt: &Prompt, choices: &[String]) -> Result<Vec<f64>> {
        let (stored, int8) = (
            self.stored.score(prompt, choices)?,
            self.int8.score(prompt, choices)?,
        );
        let best =
            |scores: &[f64]| (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        self.changed
            .lock()
            .unwrap()
            .push(best(&stored) != best(&int8));
        Ok(stored)
    }

    fn chat(&self, messages: &[Message]) -> Result<Prompt> {
        self.stored.chat(messages)
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        self.stored.count_tokens(text)
    }

    fn tokens(&self) -> Tokens {
        self.stored.tokens()
    }

    fn clock(&self) -> Duration {
        self.stored.clock()
    }
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    let [model, tasks, plans] = args
        .first_chunk()
        .context("give a model, a number of tasks and plans for each")?;
    let path = Source::parse(model)?.fetch(Arc::new(|_, _, _| {}))?;
    let load = |int8| {
        Engine::load(
            &path,
            &Options {
                int8,
                ..Options::default()
            },
        )
    };
    let (stored, int8) = (load(false)?, load(true)?);
    let model = Shadowed {
        stored: stored.session(),
        int8: int8.session(),
        divergences: Mutex::default(),
        changed: Mutex::default(),
    };
    let tools = Tools {
        model: &model,
        prompts: &Prompts::load(None)?,
        embedder: None,
    };
    let settings = Settings {
        samples: plans.parse()?,
        max_tokens: 100,
        ..Settings::default()
    };

    let suite = HouseholdSuite::load("household-dev", None)?;
    for entry in suite
        .entries()
        .iter()
        .rev()
        .filter(|entry| entry.house == DEFAULT_HOUSE)
        .take(tasks.parse()?)
    {
        let (mut world, mut listener) = (entry.household()?, |_| {});
        let agent = &mut Agent::new(&mut world, &mut listener);
        Method::Tree
            .start(tools, &settings, &Task::new(&entry.task), agent)?
            .run(agent)?;
    }
    let (divergences, changed) = (model.divergences.into_inner()?, model.changed.into_inner()?);
    let mean = divergences.iter().sum::<f64>() / divergences.len() as f64;
    println!(
        "mean KL divergence: {mean:.5} over {} tokens",
        divergences.len()
    );
    println!(
        "decisions changed: {} of {}",
        changed.iter().filter(|&&changed| changed).count(),
        changed.len()
    );
    Ok(())
}
