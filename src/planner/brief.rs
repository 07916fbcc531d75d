//! What a planner is given, and its calls to the model, each of which goes on record.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use super::english::say;
use super::prompts::gist;
use super::{Agent, Answer, END, Event, Example, Prompts};
use crate::lm::{Embedder, LanguageModel, Message, Prompt, Role, Sample, Sampling, Tokens};
use crate::text;
use crate::world::{Action, Verb};

/// The examples at the top of `examples.txt` that every prompt shows. The others are there to be retrieved.
const FIXED_EXAMPLES: usize = 4;

/// What a planner works with.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub model: &'a dyn LanguageModel,
    pub prompts: &'a Prompts,
    /// See [`Method::embeds`](super::Method::embeds).
    pub embedder: Option<&'a dyn Embedder>,
}

impl<'a> Tools<'a> {
    /// What a template writes before it knows of a task or a house, in each form that a prompt may go on from.
    pub(super) fn openings(&self, template: &str, agent: &Agent) -> Result<Vec<Prompt>> {
        let variables = shared(agent, self.prompts, self.prompts.examples());
        let mut messages = self.prompts.messages(template, variables)?;
        let mut openings = Vec::new();
        let last = messages.last().map(|last| last.role);
        if last != Some(Role::System) {
            openings.push(self.model.chat(&messages)?);
        }
        // Chat templates write a turn differently once another follows it, so one with no task stands in for that.
        if last != Some(Role::User) {
            messages.push(Message {
                role: Role::User,
                content: "…".into(),
            });
            openings.push(self.model.chat(&messages)?);
        }
        Ok(openings)
    }

    pub(super) fn embedder(&self) -> Result<&'a dyn Embedder> {
        self.embedder
            .context("this method needs an embedder, to match the model's words with the world's")
    }
}

fn shared(agent: &Agent, prompts: &Prompts, examples: &[Example]) -> Value {
    let examples = &examples[..FIXED_EXAMPLES.min(examples.len())];
    let (world, briefing) = agent
        .menu()
        .ok()
        .map(|menu| (menu.world, menu.briefing))
        .unzip();
    json!({
        "verbs": agent.schema().verbs, "end": END, "examples": examples, "held_out": null,
        "world": world, "briefing": briefing, "policy": null, "done": [], "programs": prompts.programs(),
    })
}

/// All that a planner is told.
#[derive(Clone, Debug, Default)]
pub struct Task {
    pub name: String,
    pub description: Option<String>,
    pub seed: u64,
    /// Leaves examples of the same name out of the prompts, as an evaluation should.
    pub held_out: bool,
    /// A plan to add to the sampled ones. Only a labelled mode gives this or `goals`.
    pub gold: Option<Vec<Action>>,
    pub goals: Option<Goals>,
    /// Rules to plan by, one a line.
    pub policy: Option<String>,
    /// A goal program to carry out in place of the model's reading, such as a guess that the user has agreed to.
    pub program: Option<String>,
}

/// A task's goals, in names that the world has tied to the very objects.
#[derive(Clone, Debug, Default)]
pub struct Goals {
    /// Each fact as the action that makes it true.
    pub facts: Vec<Action>,
    /// The required actions in their order, each as its possible verbs.
    pub actions: Vec<Vec<String>>,
}

impl Goals {
    fn describe(&self, verbs: &[Verb]) -> String {
        let actions = self.actions.iter().map(|verbs| verbs.join(" or "));
        format!(
            "Goals: {}.",
            self.facts
                .iter()
                .map(|fact| say(fact, verbs))
                .chain(actions)
                .join("; ")
        )
    }
}

impl Task {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Moves the random streams on, so that a fresh start does not replay the last one.
    pub(crate) fn reseed(&mut self) {
        self.seed = text::seed(&self.seed.to_string());
    }
}

#[derive(Clone)]
pub struct Brief<'a> {
    pub tools: Tools<'a>,
    /// The prompt files that are on record for the method.
    files: Vec<&'static str>,
    pub task: Task,
    pub examples: Vec<Example>,
    /// What every template may use.
    variables: Value,
}

impl<'a> Brief<'a> {
    pub fn new(tools: Tools<'a>, files: Vec<&'static str>, task: &Task, agent: &Agent) -> Self {
        let held_out = task.held_out.then(|| gist(&task.name));
        let examples = tools
            .prompts
            .examples()
            .iter()
            .filter(|example| Some(gist(&example.task)) != held_out);
        let examples: Vec<_> = examples.cloned().collect();
        let schema = agent.schema();
        let goals = task
            .goals
            .as_ref()
            .map(|goals| goals.describe(&schema.verbs));
        let description = task.description.iter().chain(&goals).join(" ");
        let own = json!({
            "rooms": schema.rooms, "objects": schema.objects, "start": agent.observe(&[]),
            "task": task.name, "description": description, "held_out": held_out, "policy": task.policy,
        });
        Self {
            tools,
            files,
            task: task.clone(),
            variables: joined(shared(agent, tools.prompts, &examples), own),
            examples,
        }
    }

    /// Whether an example is the task itself, in a run that leaves such examples out.
    pub fn holds_out(&self, example: &str) -> bool {
        self.task.held_out && gist(example) == gist(&self.task.name)
    }

    /// Continuations of the template `<phase>.jinja`.
    pub fn sample(
        &self,
        agent: &mut Agent,
        phase: &str,
        variables: Value,
        sampling: &Sampling,
    ) -> Result<Vec<Sample>> {
        self.ask(agent, phase, variables, |prompt| {
            let samples = self.tools.model.sample(prompt, sampling)?;
            let answers = samples.iter().map(|sample| Answer {
                text: sample.text.clone(),
                logprob: sample.logprob,
            });
            Ok((answers.collect(), samples))
        })
    }

    /// The likeliest continuation, token by token.
    pub fn greedy(
        &self,
        agent: &mut Agent,
        phase: &str,
        variables: Value,
        sampling: Sampling,
    ) -> Result<Sample> {
        let sampling = Sampling {
            streams: 0..1,
            temperature: 0.0,
            top_p: 1.0,
            ..sampling
        };
        self.sample(agent, phase, variables, &sampling)?
            .into_iter()
            .next()
            .context("the model gave no sample")
    }

    /// The log-probability of each choice after the template `<phase>.jinja`.
    pub fn score(
        &self,
        agent: &mut Agent,
        phase: &str,
        variables: Value,
        choices: &[String],
    ) -> Result<Vec<f64>> {
        self.ask(agent, phase, variables, |prompt| {
            let logprobs = self.tools.model.score(prompt, choices)?;
            let answers = choices
                .iter()
                .zip(&logprobs)
                .map(|(text, &logprob)| Answer {
                    text: text.clone(),
                    logprob,
                });
            Ok((answers.collect(), logprobs))
        })
    }

    /// The items by the log-probability of their `text`, the likeliest first.
    pub fn rank<T>(
        &self,
        agent: &mut Agent,
        phase: &str,
        variables: Value,
        items: Vec<T>,
        text: impl Fn(&T) -> String,
    ) -> Result<Vec<T>> {
        let logprobs = self.score(
            agent,
            phase,
            variables,
            &items.iter().map(text).collect_vec(),
        )?;
        Ok(items
            .into_iter()
            .zip(logprobs)
            .sorted_by(|a, b| b.1.total_cmp(&a.1))
            .map(|(item, _)| item)
            .collect())
    }

    fn ask<T>(
        &self,
        agent: &mut Agent,
        phase: &str,
        variables: Value,
        call: impl FnOnce(&Prompt) -> Result<(Vec<Answer>, T)>,
    ) -> Result<T> {
        let Tools { model, prompts, .. } = self.tools;
        let template = format!("{phase}.jinja");
        ensure!(
            self.files.contains(&template.as_str()),
            "{template} is not among the method's files"
        );
        let (before, start) = (model.tokens(), model.clock());
        let prompt =
            model.chat(&prompts.messages(&template, joined(self.variables.clone(), variables))?)?;
        let (answers, result) = call(&prompt)?;
        let (after, seconds) = (
            model.tokens(),
            model.clock().saturating_sub(start).as_secs_f64(),
        );
        let tokens = Tokens {
            billed: after.billed - before.billed,
            computed: after.computed - before.computed,
        };
        agent.record(Event::Asked {
            phase: phase.into(),
            prompt: prompt.text,
            answers,
            tokens,
            seconds,
        });
        Ok(result)
    }
}

pub(super) fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
