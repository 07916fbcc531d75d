//! Playing and scoring one episode.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::arm::{Arm, Player, Protocol};
use super::case::{Case, Scene};
use super::diagnosis::Diagnosis;
use super::episode::{Episode, Reference, Route};
use super::equipment::Equipment;
use super::goal::Score;
use super::stage::Stage;
use super::suite::{Entry, Script};
use crate::lm::LanguageModel;
use crate::planner::{self, Agent, Ending, Event, GoalPlanner, Planner, Rollback, Task};
use crate::qd::Elite;
use crate::world::bridge::Bridge;
use crate::world::transport::{Scenario, Transport};
use crate::world::virtualhome::Household;
use crate::world::{Environment, Measures};
use crate::{Approach, text};

const NO_GOLD: &str = "the entry has no reference plan";

/// An episode while it is played.
struct Play<'a> {
    equipment: &'a Equipment<'a>,
    arm: &'a Arm,
    scene: &'a Scene,
    elites: &'a [Elite],
    task: Task,
    episode: Episode,
}

impl Equipment<'_> {
    /// Whatever goes wrong in the method or over a bridge becomes part of the record; only a house that cannot be set
    /// up is an error. `elites` are the policies of an arm that recovers from stalls.
    pub fn play(&self, arm: &Arm, case: &Case, repeat: usize, elites: &[Elite]) -> Result<Episode> {
        let Case {
            id,
            task,
            house,
            group,
            scene,
            ..
        } = case;
        let (id, task, house, group, build) = (
            id.clone(),
            task.clone(),
            house.clone(),
            group.clone(),
            self.build.clone(),
        );
        let seed = text::seed(&format!("{} {repeat} {id}", self.seed));
        let told = Task {
            seed,
            held_out: !arm.conditions.keep_examples,
            ..Task::new(&task)
        };
        let episode = Episode {
            id,
            repeat,
            task,
            house,
            group,
            build,
            ..Episode::default()
        };
        let mut play = Play {
            equipment: self,
            arm,
            scene,
            elites,
            task: told,
            episode,
        };
        match scene {
            Scene::Household(entry) => play.household(entry)?,
            Scene::Transport(scenario) => play.transport(scenario),
            Scene::Bridge(bridge) => play.bridge(bridge),
        }
        let count = |test: fn(&&Event) -> bool| play.episode.events.iter().filter(test).count();
        Ok(Episode {
            corrections: count(|event| matches!(event, Event::Corrected { .. })),
            steps: count(|event| matches!(event, Event::Step { .. })),
            switches: arm
                .recovers()
                .then(|| count(|event| matches!(event, Event::Switched { .. }))),
            ..play.episode
        })
    }
}

impl Play<'_> {
    /// Gives the entry's instructions one after another, up to the first that goes wrong.
    fn household(&mut self, entry: &Entry) -> Result<()> {
        let clock = Instant::now();
        let mut world = entry.household()?;
        for earlier in &entry.earlier {
            self.note(format!("Earlier instruction: {}", earlier.task));
            world = self.instruction(earlier, world, true, clock)?;
            if !self.episode.sr {
                self.episode.gcr = 0.0;
                self.episode.mistake = Some(format!("it failed at \"{}\"", earlier.task));
                return Ok(());
            }
        }
        if !entry.earlier.is_empty() {
            self.note(format!("Instruction: {}", entry.task));
        }
        self.instruction(entry, world, false, clock).map(drop)
    }

    fn note(&mut self, note: String) {
        self.episode.events.push(Event::Noted { note });
    }

    /// Plays and scores one instruction, and returns the house as it leaves it.
    fn instruction(
        &mut self,
        entry: &Entry,
        start: Household,
        is_earlier: bool,
        clock: Instant,
    ) -> Result<Household> {
        let entry = &match entry.given_in(&start) {
            Ok(entry) => entry,
            Err(error) => {
                self.end(Err(error), clock, Score::default());
                return Ok(start);
            }
        };
        let conditions = &self.arm.conditions;
        let fresh = Stage::new(entry, start.clone(), conditions.protocol);
        let mut stage = fresh.clone();
        if self.arm.recovers() && conditions.recovery.rollback == Rollback::Restore {
            stage.keep_snapshots();
        }
        let first_event = self.episode.events.len();
        let mut outcome = self.act(entry, &mut stage, is_earlier);
        if stage.is_cut_off() {
            drop_steps_past(entry.limits.max_steps, &mut self.episode.events);
            outcome = Ok(Ending::CutOff);
        }
        let reply = reply(&self.episode.events[first_event..]);
        let (score, mistake) = match outcome {
            Ok(ending) => stage.judge(ending, &reply),
            Err(_) => Default::default(),
        };
        self.end(outcome, clock, score);
        self.episode.mistake = mistake;
        self.episode.reference = entry
            .gold()
            .map(|gold| reference(entry, &gold, &start, &stage.world));
        let events = &self.episode.events[first_event..];
        self.episode.diagnosis = Diagnosis::of(events, score.sr, entry, &fresh)?;
        Ok(stage.world)
    }

    fn act(&mut self, entry: &Entry, stage: &mut Stage, is_earlier: bool) -> Result<Ending> {
        let conditions = &self.arm.conditions;
        let listener = &mut |event| self.episode.events.push(event);
        match self.arm.player {
            Player::Given if !is_earlier => {
                return Ok(stage.run(&self.equipment.plans()?.script(&entry.id)?, listener));
            }
            Player::Gold | Player::Given => {
                return Ok(stage.run_gold(&entry.gold().context(NO_GOLD)?, listener));
            }
            _ => {}
        }
        self.task.name = entry.task.clone();
        self.task.description = entry.description.clone();
        self.task.goals = conditions.show_goals.then(|| entry.goals(&mut stage.world));
        if conditions.gold_plan && self.arm.reads(Some(self.scene)).contains(&"gold_plan") {
            self.task.gold = Some(entry.gold().context(NO_GOLD)?.actions);
        }
        self.plan(stage)
    }

    fn transport(&mut self, scenario: &Scenario) {
        let (clock, mut world) = (
            Instant::now(),
            Transport::new(scenario, self.arm.conditions.rules),
        );
        self.task.name = "Carry the targets to the bed".into();
        let outcome = if self.arm.player == Player::Rhp {
            planner::rhp(&mut world.body, self.task.seed, &mut |event| {
                self.episode.events.push(event)
            });
            Ok(Ending::Finished)
        } else {
            self.plan(&mut world)
        };
        let (rate, efficiency) = (world.body.transport_rate(), Some(world.body.efficiency()));
        self.end(
            outcome,
            clock,
            Score {
                sr: rate == 1.0,
                sr_lenient: rate == 1.0,
                gcr: rate,
            },
        );
        self.episode.measures = Measures {
            transport_rate: Some(rate),
            efficiency,
            ..Measures::default()
        };
        self.episode.route = Some(Route::new(scenario, &world.body));
    }

    fn bridge(&mut self, bridge: &Bridge) {
        let mut world = bridge.reset(&self.episode.id, self.task.seed, self.arm.conditions.rules);
        let clock = Instant::now();
        let outcome = if world.is_over() {
            Ok(Ending::Finished)
        } else {
            self.plan(&mut world)
        };
        let (score, error) = world.finish();
        let gcr = score
            .measures
            .transport_rate
            .unwrap_or(score.success.into());
        self.end(
            error.map_or(outcome, Err),
            clock,
            Score {
                sr: score.success,
                sr_lenient: score.success,
                gcr,
            },
        );
        self.episode.measures = score.measures;
    }

    /// Lets the arm's planner or script act until it stops.
    fn plan(&mut self, world: &mut dyn Environment) -> Result<Ending> {
        let (
            Episode {
                events,
                tokens,
                seconds,
                behaviour,
                ..
            },
            conditions,
        ) = (&mut self.episode, &self.arm.conditions);
        let listener = &mut |event| events.push(event);
        let agent = &mut Agent::new(world, listener);
        let Some(method) = self.arm.method(self.scene) else {
            return match (self.arm.player, &self.task.goals) {
                (Player::ActionTable, Some(goals)) => {
                    GoalPlanner::without_model(&conditions.settings, goals, agent)?.run(agent)
                }
                (Player::Greedy, _) => planner::Script::Greedy.run(agent),
                (Player::Random, _) => planner::Script::random(self.task.seed).run(agent),
                (Player::Driver, _) => planner::Script::Driver.run(agent),
                (player, _) => bail!("{player} cannot play here"),
            };
        };
        let kit = self.equipment.model()?.kit;
        let session = kit.engine.session();
        let (tools, recovery) = (
            kit.tools(&session),
            self.arm
                .recovers()
                .then_some((&conditions.recovery, self.elites)),
        );
        let mut run = || {
            method
                .openings(tools, agent)?
                .iter()
                .try_for_each(|opening| session.assume_cached(opening))?;
            let (ending, behaved) = Approach {
                method,
                settings: &conditions.settings,
                recovery,
            }
            .run(tools, &self.task, agent)?;
            *behaviour = behaved;
            Ok(ending)
        };
        let outcome = run();
        *tokens = [*tokens, session.tokens()].into_iter().sum();
        *seconds += session.clock().as_secs_f64();
        outcome
    }

    fn end(&mut self, outcome: Result<Ending>, clock: Instant, score: Score) {
        let episode = &mut self.episode;
        if self.arm.method(self.scene).is_none() {
            episode.seconds = clock.elapsed().as_secs_f64();
        }
        episode.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        episode.ending = outcome.ok();
        episode.exec = episode.ending.is_some_and(Ending::is_end);
        // Only a household can tell whether a planner that stopped early was right to.
        let is_scored = episode.exec || matches!(self.scene, Scene::Household(_));
        let score = if is_scored { score } else { Score::default() };
        episode.sr = score.sr;
        episode.sr_lenient = score.sr_lenient;
        episode.gcr = score.gcr;
        episode.wrong_finished = episode.is_wrong_yet_finished();
    }
}

/// Cuts the record before the first step that the limit refused.
fn drop_steps_past(limit: Option<usize>, events: &mut Vec<Event>) {
    let mut steps = events
        .iter()
        .positions(|event| matches!(event, Event::Step { .. }));
    if let Some(refused) = limit.and_then(|limit| steps.nth(limit)) {
        events.truncate(refused);
    }
}

/// All that the planner answered.
fn reply(events: &[Event]) -> String {
    let mut answers = events.iter().filter_map(|event| match event {
        Event::Answered { answer } => Some(answer),
        _ => None,
    });
    answers.join(" ")
}

fn reference(entry: &Entry, gold: &Script, start: &Household, end: &Household) -> Reference {
    let mut stage = Stage::new(entry, start.clone(), Protocol::Default);
    stage.run(gold, &mut |_| {});
    let [made, wanted] =
        [end, &stage.world].map(|house| house.simulator().changes(start.simulator()));
    let side_effects = made.iter().filter(|fact| {
        !wanted
            .iter()
            .any(|other| other.either_hand() == fact.either_hand())
    });
    let mut named = HashSet::new();
    let objects = gold.actions.iter().map(|action| {
        (
            action.args.len(),
            action.args.iter().filter(|x| named.insert(*x)).count(),
        )
    });
    Reference {
        objects: objects.collect(),
        side_effects: side_effects.count(),
    }
}
