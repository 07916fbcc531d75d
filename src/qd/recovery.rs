//! Online recovery (Algorithm 2), around any planner in any world.

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::seq::IteratorRandom;
use rand_chacha::ChaCha8Rng;

use super::behaviour::Gain;
use super::{Behaviour, Elite, Settings, Switch};
use crate::planner::{self, Agent, Ending, Event, Method, Planner, Stall, Task, Tools};
use crate::world::StepId;

pub struct Recovery<'a> {
    method: Method,
    tools: Tools<'a>,
    planning: &'a planner::Settings,
    settings: &'a Settings,
    task: Task,
    elites: &'a [Elite],
    current: usize,
    /// Since the checkpoint.
    tried: Vec<usize>,
    /// Started anew under each policy.
    planner: Option<Box<dyn Planner + 'a>>,
    /// The step that reached the last milestone. A planner's own corrections may take it back.
    checkpoint: Option<StepId>,
    stall: Stall,
    /// The decisions left before an outside policy drives again.
    takeover: usize,
    random: ChaCha8Rng,
    /// Of the planner's decisions, without those of an outside policy.
    pub behaviour: Behaviour,
}

impl<'a> Recovery<'a> {
    /// Begins under the elite of the highest quality.
    pub fn new(
        method: Method,
        tools: Tools<'a>,
        (planning, settings): (&'a planner::Settings, &'a Settings),
        elites: &'a [Elite],
        task: Task,
        agent: &Agent,
    ) -> Result<Self> {
        let current = highest(0..elites.len(), |elite| [elites[elite].quality; 2])
            .context("there is no policy")?;
        Ok(Self {
            random: ChaCha8Rng::seed_from_u64(task.seed),
            stall: Stall::counting(planning.stalling().discoveries, agent),
            tried: vec![current],
            planner: None,
            checkpoint: None,
            takeover: 0,
            behaviour: Behaviour::default(),
            method,
            tools,
            planning,
            settings,
            task,
            elites,
            current,
        })
    }

    /// One decision of the planner, with its label.
    fn decide(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let planner = match &mut self.planner {
            Some(planner) => planner,
            none => {
                self.task.policy = Some(self.elites[self.current].policy.text());
                none.insert(
                    self.method
                        .start(self.tools, self.planning, &self.task, agent)?,
                )
            }
        };
        let (milestones, progress) = (agent.milestones(), agent.progress());
        agent.take_attempt();
        let ending = planner.advance(agent)?;
        if let Some((action, gathers)) = agent.take_attempt() {
            let gain = match agent.milestones() > milestones {
                true => Gain::Milestone,
                false if agent.progress() > progress || agent.is_over() => Gain::Neutral,
                false => Gain::Nothing,
            };
            self.behaviour.count(action.to_string(), gathers, gain);
        }
        Ok(ending)
    }

    /// Equation 17, or one of its ablations. A single elite stays.
    fn next(&mut self) -> usize {
        if self.tried.len() == self.elites.len() {
            self.tried = vec![self.current];
        }
        let untried = (0..self.elites.len()).filter(|elite| !self.tried.contains(elite));
        let (elites, from) = (self.elites, self.elites[self.current].descriptor);
        let next = match self.settings.switch {
            Switch::Farthest => highest(untried, |elite| {
                [elites[elite].distance(from), elites[elite].quality]
            }),
            Switch::Quality => highest(untried, |elite| [elites[elite].quality; 2]),
            Switch::Random => untried.choose(&mut self.random),
            Switch::Never => None,
        };
        self.tried.extend(next);
        next.unwrap_or(self.current)
    }

    fn switch(&mut self, agent: &mut Agent, clock: Option<u32>) -> Result<()> {
        let next = self.next();
        if next != self.current {
            let [from, to] = [self.current, next].map(|elite| self.elites[elite].template);
            agent.record(Event::Switched { from, to, clock });
        }
        let kept = agent
            .steps()
            .take_while(|&step| Some(step) <= self.checkpoint)
            .count();
        agent.roll_back(kept, self.settings.rollback)?;
        self.task.reseed();
        (self.current, self.planner) = (next, None);
        Ok(())
    }
}

impl Planner for Recovery<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let proposal = agent
            .menu()
            .ok()
            .and_then(|menu| Some(menu.entries.get(menu.proposal?)?.action.clone()));
        let (milestones, steps) = (agent.milestones(), agent.steps().len());
        let ending = match &proposal {
            Some(proposal) if self.takeover == 0 => agent.act(proposal).map_or(None, |()| None),
            _ => self.decide(agent)?,
        };
        let hands_back = proposal.is_some() && agent.done(steps) == proposal.as_ref();
        self.takeover = if hands_back {
            0
        } else {
            self.takeover.saturating_sub(1)
        };
        if agent.milestones() > milestones {
            (self.checkpoint, self.tried) = (agent.steps().next_back(), vec![self.current]);
        }
        self.stall.count(agent);

        // A planner that has run out of plans is stalled at once.
        let patience = if proposal.is_some() {
            self.settings.driver_stall
        } else {
            self.planning.stalling().stall
        };
        let is_spent = matches!(ending, Some(Ending::OutOfPlans | Ending::CutOff));
        if agent.is_over() || !(is_spent || ending.is_none() && self.stall.idle >= patience) {
            return Ok(ending);
        }
        let clock = agent.menu().ok().and_then(|menu| menu.clock());
        agent.record(Event::Stalled { clock });
        self.takeover = self.settings.takeover;
        if self.settings.switch == Switch::Never {
            self.stall.restart(agent);
            return Ok(ending);
        }
        // No clock bounds a method that plans ahead, so each fresh start costs it a correction.
        let is_bounded = self.method.picks_from_menu() && !is_spent;
        let all = agent.steps().len();
        if !is_bounded && !agent.correct(all, self.planning.stalling().max_corrections) {
            return Ok(Some(Ending::OutOfCorrections));
        }
        self.switch(agent, clock)?;
        self.stall.restart(agent);
        Ok(None)
    }
}

/// The first of those with the highest key.
fn highest(elites: impl Iterator<Item = usize>, key: impl Fn(usize) -> [f64; 2]) -> Option<usize> {
    elites.reduce(|best, elite| if key(elite) > key(best) { elite } else { best })
}
