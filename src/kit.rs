//! The short way from a model's name to a plan.

use anyhow::Result;
use serde::Serialize;

use crate::lm::{Bert, Engine, Options, Session, Source, Tokens};
use crate::planner::{Agent, Ending, Event, Method, Planner, Prompts, Settings, Task, Tools};
use crate::qd::{self, Behaviour, Elite, Recovery};
use crate::world::Environment;

/// What planners need, loaded once. Threads may plan with one kit at the same time, and then share forward passes.
pub struct Kit {
    pub engine: Engine,
    pub prompts: Prompts,
    /// For the methods that [compare texts](Method::embeds).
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

impl Kit {
    /// Loads a preset, a hub id, a folder or a GGUF file, with the default BERT and prompts. What is not in the cache
    /// is downloaded.
    pub fn load(model: &str, options: &Options) -> Result<Self> {
        let engine = Engine::load(&Source::parse(model)?.path()?, options)?;
        Ok(Self {
            engine,
            prompts: Prompts::load(None)?,
            embedder: Some(Bert::load(&Source::embedder().path()?)?),
        })
    }

    pub fn tools<'a>(&'a self, session: &'a Session) -> Tools<'a> {
        Tools {
            model: session,
            prompts: &self.prompts,
            embedder: self.embedder.as_ref().map(|bert| bert as _),
        }
    }

    /// Plans a task and carries it out. `listener` hears of each event as it happens.
    pub fn plan(
        &self,
        approach: Approach,
        task: &Task,
        world: &mut dyn Environment,
        mut listener: impl FnMut(&Event),
    ) -> Result<Planned> {
        let (session, mut steps, mut corrections) = (self.engine.session(), Vec::new(), 0);
        let mut listener = |event: Event| {
            listener(&event);
            match event {
                Event::Step {
                    action,
                    error,
                    undo,
                    ..
                } => steps.push(Step {
                    action,
                    ok: error.is_none(),
                    error,
                    undo,
                }),
                Event::Corrected { .. } => corrections += 1,
                _ => {}
            }
        };
        let (ending, _) = approach.run(
            self.tools(&session),
            task,
            &mut Agent::new(world, &mut listener),
        )?;
        let (tokens, time) = session.spent();
        Ok(Planned {
            steps,
            corrections,
            ending,
            tokens,
            seconds: time.as_secs_f64(),
        })
    }
}
