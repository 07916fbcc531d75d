//! The short way from a model's name to a plan.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use serde::Serialize;

use crate::lm::{
    Bert, Embedder, Engine, LanguageModel, Options, Sampling, Session, Source, Tokens,
};
use crate::planner::{
    Agent, Ending, Event, Memory, Method, Outcome, Planner, Prompts, Settings, Task, Tools,
};
use crate::qd::{self, Behaviour, Elite, Recovery};
use crate::world::Environment;

/// What planners need, loaded once. Threads may plan with one kit at the same time, and then share forward passes.
pub struct Kit {
    pub engine: Engine,
    pub prompts: Prompts,
    /// For the methods that [compare texts](Method::embeds). Without one, the default is loaded when it is first used.
    pub embedder: Option<Bert>,
}

/// A method, and all that it goes by.
#[derive(Clone, Copy)]
pub struct Approach<'a> {
    pub method: Method,
    pub settings: &'a Settings,
    /// To recover from stalls by switching among these policies.
    pub recovery: Option<(&'a qd::Settings, &'a [Elite])>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Planned {
    pub steps: Vec<Step>,
    pub corrections: usize,
    pub ending: Ending,
    /// What became of each clause of the task. Only `outcome-tree` knows that.
    pub outcomes: Vec<Outcome>,
    /// Answers to questions, why a clause was not met, and what else the planner has to say.
    pub notes: Vec<String>,
    /// A reading that was too unlikely to act on. To agree to it, give it as [`Task::program`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guess: Option<String>,
    /// What an earlier task has left in the cache is not computed again, and costs no time.
    pub tokens: Tokens,
    pub seconds: f64,
}

/// An action that was sent to the world.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub action: String,
    pub ok: bool,
    pub error: Option<String>,
    /// Whether it was part of taking an earlier step back.
    pub undo: bool,
}

impl<'a> Approach<'a> {
    pub fn new(method: Method, settings: &'a Settings) -> Self {
        Self {
            method,
            settings,
            recovery: None,
        }
    }

    /// Acts until the planner stops. Under recovery, it also tells how the policies behaved.
    pub fn run(
        self,
        tools: Tools<'a>,
        task: &Task,
        agent: &mut Agent,
    ) -> Result<(Ending, Option<Behaviour>)> {
        self.settings.validate()?;
        let Some((recovery, elites)) = self.recovery else {
            return Ok((
                self.method
                    .start(tools, self.settings, task, agent)?
                    .run(agent)?,
                None,
            ));
        };
        let mut recovery = Recovery::new(
            self.method,
            tools,
            (self.settings, recovery),
            elites,
            task.clone(),
            agent,
        )?;
        Ok((recovery.run(agent)?, Some(recovery.behaviour)))
    }
}

struct DefaultBert;

impl Embedder for DefaultBert {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        static BERT: LazyLock<Result<Bert>> =
            LazyLock::new(|| Bert::load(&Source::embedder().path()?));
        let bert = BERT.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        bert.embed(texts)
    }
}

impl Planned {
    fn new(events: Vec<Event>, ending: Ending, session: &Session) -> Self {
        let (tokens, time) = session.spent();
        let mut planned = Self {
            steps: Vec::new(),
            corrections: 0,
            ending,
            outcomes: Vec::new(),
            notes: Vec::new(),
            guess: None,
            tokens,
            seconds: time.as_secs_f64(),
        };
        for event in events {
            match event {
                Event::Step {
                    action,
                    error,
                    undo,
                    ..
                } => planned.steps.push(Step {
                    action,
                    ok: error.is_none(),
                    error,
                    undo,
                }),
                Event::Corrected { .. } => planned.corrections += 1,
                Event::Noted { note } | Event::Answered { answer: note } => {
                    planned.notes.push(note)
                }
                Event::Guessed { program } => planned.guess = Some(program),
                Event::Concluded { outcomes } => planned.outcomes = outcomes,
                _ => {}
            }
        }
        let unmet = planned.outcomes.iter().filter(|outcome| !outcome.is_met());
        planned.notes.extend(unmet.map(Outcome::to_string));
        planned
    }
}

impl Kit {
    /// Loads a preset, a hub id, a folder or a GGUF file, with the default prompts. What is not in the cache
    /// is downloaded.
    pub fn load(model: &str, options: &Options) -> Result<Self> {
        let engine = Engine::load(&Source::parse(model)?.path()?, options)?;
        Ok(Self {
            engine,
            prompts: Prompts::load(None)?,
            embedder: None,
        })
    }

    pub fn tools<'a>(&'a self, session: &'a Session) -> Tools<'a> {
        Tools {
            model: session,
            prompts: &self.prompts,
            embedder: Some(match &self.embedder {
                Some(bert) => bert,
                None => &DefaultBert,
            }),
        }
    }

    /// Puts what every task's prompts start with in the cache, so that no task has to wait for it.
    pub fn prepare(&self, approach: Approach, world: &mut dyn Environment) -> Result<()> {
        let session = self.engine.session();
        let listener = &mut |_| {};
        let agent = Agent::new(world, listener);
        let one_token = Sampling {
            max_tokens: 1,
            ..Sampling::default()
        };
        for opening in approach
            .method
            .openings(self.tools(&session), approach.settings, &agent)?
        {
            session.sample(&opening, &one_token)?;
        }
        Ok(())
    }

    /// Plans a task and carries it out. `listener` hears of each event as it happens.
    pub fn plan(
        &self,
        approach: Approach,
        task: &Task,
        world: &mut dyn Environment,
        listener: impl FnMut(&Event),
    ) -> Result<Planned> {
        self.plan_next(approach, task, world, &mut Memory::default(), listener)
    }

    /// The same for one of several tasks in one world. With `memory`, a task can refer to those before it.
    pub fn plan_next(
        &self,
        approach: Approach,
        task: &Task,
        world: &mut dyn Environment,
        memory: &mut Memory,
        mut listener: impl FnMut(&Event),
    ) -> Result<Planned> {
        let session = self.engine.session();
        let mut events = Vec::new();
        let mut listener = |event: Event| {
            listener(&event);
            events.push(event);
        };
        let mut agent = Agent::new(world, &mut listener);
        agent.memory = memory.clone();
        let (ending, _) = approach.run(self.tools(&session), task, &mut agent)?;
        *memory = agent.memory;
        Ok(Planned::new(events, ending, &session))
    }
}
