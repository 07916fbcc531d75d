//! One episode while it is played.

use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::arm::{Arm, Conditions};
use super::episode::{Episode, Score};
use super::equipment::Equipment;
use super::given::Part;
use super::player::{Own, Player};
use super::suite::{Capabilities, Suite};
use crate::lm::LanguageModel;
use crate::planner::{self, Agent, Ending, Event, GoalPlanner, Memory, Method, Planner, Task};
use crate::qd::Elite;
use crate::world::Environment;
use crate::{Approach, text};

/// What a [`Suite`] is handed to have an episode played in one of its worlds.
pub struct Play<'a> {
    pub arm: &'a Arm,
    /// What the planner is told. A suite may change it before each [`Self::run`].
    pub task: Task,
    /// The record so far, to which a suite adds its measures.
    pub episode: Episode,
    equipment: &'a Equipment<'a>,
    capabilities: Capabilities,
    elites: &'a [Elite],
    started: Instant,
    /// What the episode's instructions so far have left for the next.
    memory: Memory,
}

impl Equipment<'_> {
    /// Plays the case at an index of the suite's catalog. Whatever goes wrong in the method becomes part of the
    /// record. `elites` are the policies of an arm that recovers from stalls.
    pub fn play(
        &self,
        arm: &Arm,
        suite: &dyn Suite,
        index: usize,
        repeat: usize,
        elites: &[Elite],
    ) -> Result<Episode> {
        let catalog = suite.catalog();
        let case = catalog.cases[index].clone();
        let task = Task {
            seed: text::seed(&format!("{} {repeat} {}", self.seed, case.id)),
            held_out: !arm.conditions.keep_examples,
            ..Task::new(&case.task)
        };
        let episode = Episode {
            id: case.id,
            repeat,
            task: case.task,
            house: case.house,
            group: case.group,
            build: self.build.clone(),
            ..Episode::default()
        };
        let mut play = Play {
            arm,
            task,
            episode,
            equipment: self,
            capabilities: catalog.capabilities,
            elites,
            started: Instant::now(),
            memory: Memory::default(),
        };
        suite.play(index, &mut play)?;
        Ok(play.into_episode())
    }
}

impl Play<'_> {
    /// Lets the arm's player act until it stops. Players that are a suite's own are for the suite to run.
    pub fn run(&mut self, world: &mut dyn Environment) -> Result<Ending> {
        if self.arm.player.has_model() {
            return self.run_with_model(world);
        }
        let listener = &mut |event| self.episode.events.push(event);
        let agent = &mut Agent::new(world, listener);
        match (&self.arm.player, &self.task.goals) {
            (Player::ActionTable, Some(goals)) => {
                GoalPlanner::without_model(self.arm.conditions.settings.solving(), goals, agent)?
                    .run(agent)
            }
            (Player::Random, _) => planner::Script::random(self.task.seed).run(agent),
            (Player::Driver, _) => planner::Script::Driver.run(agent),
            (player, _) => bail!("{player} cannot play here"),
        }
    }

    /// Adds an event to the record.
    pub fn record(&mut self, event: Event) {
        self.episode.events.push(event);
    }

    /// The plan that the user has given for the instruction `at`, of this case's from 0 to `last`.
    /// A plan that is only for the last has none for the others.
    pub fn given_plan(&self, at: usize, last: usize) -> Result<Option<Part>> {
        self.equipment.plans()?.part(&self.episode.id, at, last)
    }

    /// Whether the planner takes [`Task::gold`].
    pub fn wants_gold_plan(&self) -> bool {
        self.arm.conditions.gold_plan && self.method().is_some_and(Method::takes_gold_plan)
    }

    /// Leaves the time so far out of the episode's, as when a world has been slow to start.
    pub fn restart_clock(&mut self) {
        self.started = Instant::now();
    }

    /// Records how the planner ended and what that scores. An error scores nothing.
    pub fn end(&mut self, outcome: Result<Ending>, judge: impl FnOnce(Ending) -> Score) {
        if !self.arm.player.has_model() {
            self.episode.seconds = self.started.elapsed().as_secs_f64();
        }
        let episode = &mut self.episode;
        episode.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        episode.ending = outcome.ok();
        episode.exec = episode.ending.is_some_and(Ending::is_end);
        let score = episode.ending.map(judge).unwrap_or_default();
        episode.sr = score.sr;
        episode.sr_lenient = score.sr_lenient;
        episode.gcr = score.gcr;
    }

    fn method(&self) -> Option<Method> {
        self.arm.player.method(self.capabilities.menu)
    }

    fn run_with_model(&mut self, world: &mut dyn Environment) -> Result<Ending> {
        let Conditions {
            settings, recovery, ..
        } = &self.arm.conditions;
        let recovery = self.arm.recovers().then_some((recovery, self.elites));
        let method = self.method();
        let kit = self.equipment.model()?.kit;
        let session = kit.engine.session();
        let tools = kit.tools(&session);
        let listener = &mut |event| self.episode.events.push(event);
        let agent = &mut Agent::new(world, listener);
        agent.memory = std::mem::take(&mut self.memory);
        let mut run = || {
            if let Player::Own(Own(own)) = self.arm.player {
                return Ok((own.start(tools, &self.task, agent)?.run(agent)?, None));
            }
            let method = method.context("this player has no planner")?;
            for opening in method.openings(tools, settings, agent)? {
                session.assume_cached(&opening)?;
            }
            let approach = Approach {
                method,
                settings,
                recovery,
            };
            approach.run(tools, &self.task, agent)
        };
        let outcome = run();
        self.memory = std::mem::take(&mut agent.memory);
        // An episode that ends in an error has its costs too.
        self.episode.tokens = [self.episode.tokens, session.tokens()].into_iter().sum();
        self.episode.seconds += session.clock().as_secs_f64();
        let (ending, behaviour) = outcome?;
        self.episode.behaviour = behaviour;
        Ok(ending)
    }

    fn into_episode(self) -> Episode {
        let count = |test: fn(&&Event) -> bool| self.episode.events.iter().filter(test).count();
        let switches = count(|event| matches!(event, Event::Switched { .. }));
        Episode {
            corrections: count(|event| matches!(event, Event::Corrected { .. })),
            steps: count(|event| matches!(event, Event::Step { .. })),
            switches: self.arm.recovers().then_some(switches),
            wrong_finished: self.episode.is_wrong_yet_finished(),
            ..self.episode
        }
    }
}
