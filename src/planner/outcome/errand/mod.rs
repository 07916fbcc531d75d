//! Bringing one outcome about: having its objects found, and doing what the action table asks first.

mod search;

use std::collections::HashMap;

use itertools::Itertools;

use super::fact::{Outcome, Thing};
use crate::planner::brief::Brief;
use crate::planner::{Agent, Lever, Settings};
use crate::world::{Action, Need, Object};
use search::Search;

/// More steps than any one action's conditions take. Past it, they go round in a circle.
const PATIENCE: usize = 24;

/// Why an outcome was left.
pub enum Stop {
    AlreadyTrue,
    Impossible(String),
    OutOfCorrections,
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// What to do when the first object that is found will not do.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Look through the house for another.
    Thorough,
    GiveUp,
    /// Act on it if that can be done, as in washing what looks clean.
    Anyway,
}

/// What lasts from one outcome to the next.
#[derive(Default)]
pub struct Memory {
    chosen: HashMap<Thing, Object>,
    /// The classes that a search has not turned up.
    missing: Vec<String>,
    /// By verb and class, how many objects the agent has walked up to.
    passed: HashMap<(String, String), u32>,
    /// What puts right the changes that were only a means, the last first.
    repairs: Vec<Action>,
}

pub struct Errand<'a, 'b> {
    /// With no model, places are searched in the order of their names.
    pub brief: Option<&'a Brief<'a>>,
    pub settings: &'a Settings,
    pub agent: &'a mut Agent<'b>,
    pub memory: &'a mut Memory,
    pub effort: Effort,
}

impl Errand<'_, '_> {
    pub fn bring_about(&mut self, outcome: &Outcome) -> Result<(), Stop> {
        let result = self.attempt(outcome);
        self.finish(result)
    }

    /// For an action whose objects are chosen already.
    pub fn carry_out(&mut self, action: &Action) -> Result<(), Stop> {
        let result = self.pursue(action);
        self.finish(result)
    }

    /// Leaves nothing open, whether the errand has succeeded or not.
    fn finish(&mut self, result: Result<(), Stop>) -> Result<(), Stop> {
        if matches!(result, Err(Stop::OutOfCorrections | Stop::Error(_))) {
            result
        } else {
            self.tidy().and(result)
        }
    }

    fn attempt(&mut self, outcome: &Outcome) -> Result<(), Stop> {
        let mut action = Action {
            verb: outcome.verb.clone(),
            args: outcome
                .things
                .iter()
                .map(|thing| first(&thing.class))
                .collect(),
        };
        let state = outcome
            .effect
            .english
            .strip_prefix("{}: ")
            .filter(|_| self.effort != Effort::Anyway);
        // Whether the soap is on the kitchen sink already can only be told once that sink is known.
        for (position, thing) in outcome
            .things
            .iter()
            .enumerate()
            .sorted_by_key(|(at, thing)| *at == 0 || thing.room.is_none())
        {
            action.args[position] = match self.memory.chosen.get(thing) {
                Some(object) => object.clone(),
                None => self.locate(
                    thing,
                    &mut Search {
                        action: &action,
                        position,
                        state,
                        is_another: thing.nth > 1,
                        rejected: None,
                    },
                )?,
            };
            self.memory
                .chosen
                .insert(thing.clone(), action.args[position].clone());
            // What must be carried is picked up before its target is looked for.
            if position == 0
                && action.args.len() > 1
                && let Need::First(fetch) = self.agent.need(&action)
                && fetch.args == action.args[..1]
            {
                self.pursue(&fetch)?;
                self.tidy()?;
            }
        }
        if self.agent.need(&action) == Need::Met {
            return Err(Stop::AlreadyTrue);
        }
        self.pursue(&action)
    }

    /// Does an action after all that it needs. A failed step is tried again only if the failure taught something.
    fn pursue(&mut self, action: &Action) -> Result<(), Stop> {
        let mut pending = vec![action.clone()];
        for _ in 0..PATIENCE {
            let Some(next) = pending.last().cloned() else {
                return Ok(());
            };
            match if self.settings.uses(Lever::Mechanics) {
                self.agent.need(&next)
            } else {
                Need::Nothing
            } {
                Need::Met => drop(pending.pop()),
                Need::Never(failure) => return Err(Stop::Impossible(failure.0)),
                // A tool that the action does not name is searched for like its objects.
                Need::First(mut first)
                    if first.verb == "Grab" && !next.args.contains(&first.args[0]) =>
                {
                    let tool = Thing {
                        class: first.args[0].class.clone(),
                        room: None,
                        nth: 1,
                    };
                    first.args[0] = self.locate(
                        &tool,
                        &mut Search {
                            action: &first,
                            position: 0,
                            state: None,
                            is_another: false,
                            rejected: None,
                        },
                    )?;
                    pending.push(first);
                }
                Need::First(first) => pending.push(first),
                Need::Nothing => match self.agent.act(&next) {
                    Ok(()) => {
                        pending.pop();
                        self.remember(&next, !pending.is_empty());
                    }
                    Err(_)
                        if !self
                            .agent
                            .correct(self.agent.history().len(), self.settings.max_corrections) =>
                    {
                        return Err(Stop::OutOfCorrections);
                    }
                    Err(failure)
                        if !self.settings.uses(Lever::Mechanics)
                            || self.agent.need(&next) == Need::Nothing =>
                    {
                        return Err(Stop::Impossible(failure.0));
                    }
                    Err(_) => {}
                },
            }
        }
        Err(Stop::Impossible("its conditions undo each other".into()))
    }

    /// As [`Self::pursue`], for an action that is only a means.
    fn prepare(&mut self, action: &Action) -> Result<(), Stop> {
        if self.agent.need(action) != Need::Met {
            self.pursue(action)?;
            self.remember(action, true);
        }
        Ok(())
    }

    fn remember(&mut self, action: &Action, is_means: bool) {
        let repair = match action.verb.as_str() {
            // A door that was in the way stays open.
            "Open" if self.agent.affords("PutIn", 1, &action.args[0].class) => "Close",
            "SwitchOff" => "SwitchOn",
            _ => return,
        };
        self.memory.repairs.extend(is_means.then(|| Action {
            verb: repair.into(),
            args: action.args.clone(),
        }));
    }

    /// Closes what was opened on the way, and starts again what was stopped for that.
    fn tidy(&mut self) -> Result<(), Stop> {
        while let Some(repair) = self.memory.repairs.pop() {
            self.pursue(&repair).or_else(Stop::unless_impossible)?;
        }
        Ok(())
    }
}

/// The object that a class's name is bound to, or will be.
pub fn first(class: &str) -> Object {
    Object {
        class: class.into(),
        number: 1,
    }
}

impl Stop {
    fn unless_impossible(self) -> Result<(), Self> {
        if let Self::Impossible(_) = self {
            Ok(())
        } else {
            Err(self)
        }
    }
}
