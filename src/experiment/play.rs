//! Playing and scoring one episode.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Context, Result, bail};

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
    fn household(&mut self, entry: &Entry) -> Result<()> {
        let (start, conditions) = (entry.household()?, &self.arm.conditions);
        let fresh = Stage::new(entry, start.clone(), conditions.protocol);
        let (mut stage, clock) = (fresh.clone(), Instant::now());
        if self.arm.recovers() && conditions.recovery.rollback == Rollback::Restore {
            stage.keep_snapshots();
        }
        self.task.description = entry.description.clone();
        self.task.goals = conditions.show_goals.then(|| entry.goals(&mut stage.world));
        let script = match self.arm.player {
            Player::Gold => Some(entry.gold().context(NO_GOLD)),
            Player::Given => Some(self.equipment.plans()?.script(&entry.id)),
            _ => None,
        };
        let adds_gold =
            conditions.gold_plan && self.arm.reads(Some(self.scene)).contains(&"gold_plan");
        self.task.gold = entry.gold().filter(|_| adds_gold).map(|gold| gold.actions);
        let outcome = match script {
            Some(script) => script
                .map(|script| stage.run(&script, &mut |event| self.episode.events.push(event))),
            None if adds_gold && self.task.gold.is_none() => Err(anyhow::anyhow!(NO_GOLD)),
            None => self.plan(&mut stage),
        };
        self.end(outcome, clock, stage.score());
        self.episode.reference = entry
            .gold()
            .map(|gold| reference(entry, &gold, &start, &stage.world));
        self.episode.diagnosis =
            Diagnosis::of(&self.episode.events, self.episode.sr, entry, &fresh)?;
        Ok(())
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
        (*tokens, *seconds) = (session.tokens(), session.clock().as_secs_f64());
        outcome
    }

    /// `score` counts only if the planner reached its end.
    fn end(&mut self, outcome: Result<Ending>, clock: Instant, score: Score) {
        let episode = &mut self.episode;
        if self.arm.method(self.scene).is_none() {
            episode.seconds = clock.elapsed().as_secs_f64();
        }
        episode.exec = matches!(outcome, Ok(Ending::Finished));
        Score {
            sr: episode.sr,
            sr_lenient: episode.sr_lenient,
            gcr: episode.gcr,
        } = if episode.exec {
            score
        } else {
            Score::default()
        };
        episode.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        episode.ending = outcome.ok();
    }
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
