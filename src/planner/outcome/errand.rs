//! Bringing one outcome about: choosing its objects, searching for them, and doing what the action table asks first.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;

use super::fact::{Outcome, Thing};
use super::task::Wording;
use crate::planner::brief::Brief;
use crate::planner::english::words;
use crate::planner::{Agent, Lever, Settings};
use crate::world::{Action, Need, Object};

/// The kinds of container that are opened in one search.
const CONTAINERS: usize = 10;

/// The objects of one class that are looked at before it is given up.
const OF_A_KIND: u32 = 12;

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

/// The object that is looked for: the one at `position` in `action`.
struct Search<'a> {
    action: &'a Action,
    position: usize,
    /// The state that the action is to give it.
    state: Option<&'a str>,
    /// Whether it must be one that no outcome has had yet.
    is_another: bool,
    /// Why the last one seen would not do.
    rejected: Option<Stop>,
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
        if matches!(result, Err(Stop::OutOfCorrections | Stop::Error(_))) { result } else { self.tidy().and(result) }
    }

    fn attempt(&mut self, outcome: &Outcome) -> Result<(), Stop> {
        let mut action = Action {
            verb: outcome.verb.clone(),
            args: outcome.things.iter().map(|thing| first(&thing.class)).collect(),
        };
        let state = outcome.effect.english.strip_prefix("{}: ").filter(|_| self.effort != Effort::Anyway);
        // Whether the soap is on the kitchen sink already can only be told once that sink is known.
        for (position, thing) in
            outcome.things.iter().enumerate().sorted_by_key(|(at, thing)| *at == 0 || thing.room.is_none())
        {
            action.args[position] = match self.memory.chosen.get(thing) {
                Some(object) => object.clone(),
                None => self.locate(
                    thing,
                    &mut Search { action: &action, position, state, is_another: thing.nth > 1, rejected: None },
                )?,
            };
            self.memory.chosen.insert(thing.clone(), action.args[position].clone());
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

    fn locate(&mut self, thing: &Thing, search: &mut Search) -> Result<Object, Stop> {
        let rooms = self.agent.schema().rooms.clone();
        if rooms.contains(&thing.class) {
            return Ok(first(&thing.class));
        }
        let not_found = || Stop::Impossible(format!("the {} was not found", words(&thing.class)));
        if self.memory.missing.contains(&thing.class) {
            return Err(not_found());
        }
        let portable = self.agent.affords("Grab", 0, &thing.class);
        // Any cup will do, but which table is meant depends on the room.
        let mut found = self.pick(search);
        if thing.room.is_some() || !portable {
            let room = match &thing.room {
                Some(room) => room.clone(),
                None => self.likeliest(thing, &rooms, "room")?.remove(0),
            };
            self.go(&room)?;
            // Another room's light will not do for the one that the task names.
            if thing.room.is_some() && self.brief.is_some_and(|brief| Wording::new(&brief.task.name).says(&room)) {
                search.rejected = None;
                found = self.pick(search);
                if let (None, Some(reason)) = (&found, search.rejected.take()) {
                    return Err(reason);
                }
            }
            found = self.pick(search).or(found);
        }
        // The world knows the way to one that stands in the open, and to the next of its kind.
        let kind = (search.action.verb.clone(), thing.class.clone());
        let passed = self.memory.passed.get(&kind).copied().filter(|_| thing.nth > 1).unwrap_or(0);
        for number in passed + 1..=passed + OF_A_KIND {
            if found.is_some() || search.rejected.is_some() && self.effort != Effort::Thorough {
                break;
            }
            let next = Object { class: thing.class.clone(), number };
            match self.pursue(&walk(next.clone())) {
                Err(Stop::Impossible(_)) => break,
                other => other?,
            }
            self.memory.passed.insert(kind.clone(), number);
            // Nothing is known against a sink that is built into a counter.
            found = self.pick(search).or(self.agent.look(&next).is_none().then_some(next));
        }
        // A second cup may be shut away, but nobody goes through the cupboards for a dirtier phone.
        let may_hide = match search.rejected {
            Some(Stop::AlreadyTrue) => self.effort == Effort::Thorough && thing.nth > 1,
            _ => search.rejected.is_none(),
        };
        if found.is_none() && portable && may_hide && self.settings.uses(Lever::Search) {
            found = self.rummage(thing, search)?;
        }
        if found.is_none() && search.rejected.is_none() {
            self.memory.missing.push(thing.class.clone());
        }
        found.ok_or_else(|| search.rejected.take().unwrap_or_else(not_found))
    }

    /// Opens containers in the order that the model finds likely.
    fn rummage(&mut self, thing: &Thing, search: &mut Search) -> Result<Option<Object>, Stop> {
        let holds_things =
            |class: &&String| self.agent.affords("Open", 0, class) && self.agent.affords("PutIn", 1, class);
        let containers = self.agent.schema().objects.iter().filter(holds_things).cloned().collect_vec();
        for class in self.likeliest(thing, &containers, "container")?.into_iter().take(CONTAINERS) {
            if !self.agent.sights().iter().any(|(object, _)| object.class == class) {
                self.go(&class).or_else(Stop::unless_impossible)?;
            }
            for (container, _) in self.agent.sights().into_iter().filter(|(object, _)| object.class == class) {
                self.prepare(&Action { verb: "Open".into(), args: vec![container] })
                    .or_else(Stop::unless_impossible)?;
                if let Some(object) = self.pick(search) {
                    return Ok(Some(object));
                }
                self.tidy()?;
            }
        }
        Ok(None)
    }

    /// An object in sight on which the action would change something, one in hand first.
    fn pick(&mut self, search: &mut Search) -> Option<Object> {
        let mut action = search.action.clone();
        let sights = self
            .agent
            .sights()
            .into_iter()
            .filter(|(object, _)| object.class == search.action.args[search.position].class);
        sights
            .sorted_by_key(|(_, sight)| !sight.held)
            .find(|(object, sight)| {
                action.args[search.position] = object.clone();
                search.rejected = match self.agent.need(&action) {
                    _ if search.is_another && self.memory.chosen.values().contains(object) => Some(Stop::AlreadyTrue),
                    // The first object may not be chosen yet, and so says nothing against a target.
                    _ if search.position > 0 || !self.settings.uses(Lever::Choice) => return true,
                    _ if sight.states.iter().any(|state| Some(state.as_str()) == search.state) => {
                        Some(Stop::AlreadyTrue)
                    }
                    Need::Met => Some(Stop::AlreadyTrue),
                    Need::Never(failure) => Some(Stop::Impossible(failure.0)),
                    Need::Nothing | Need::First(_) => return true,
                };
                false
            })
            .map(|(object, _)| object)
    }

    /// The `places`, which are all of one `kind`, by how likely the model finds the thing there.
    fn likeliest(&mut self, thing: &Thing, places: &[String], kind: &str) -> Result<Vec<String>, Stop> {
        let asks = places.len() > 1 && self.settings.uses(Lever::Places);
        let Some(brief) = self.brief.filter(|_| asks) else { return Ok(places.to_vec()) };
        let variables = json!({ "thing": words(&thing.class), "kind": kind });
        Ok(brief.rank(self.agent, "where", variables, places.to_vec(), |place| format!(" {}.", words(place)))?)
    }

    fn go(&mut self, class: &str) -> Result<(), Stop> {
        self.pursue(&walk(first(class)))
    }

    /// Does an action after all that it needs. A failed step is tried again only if the failure taught something.
    fn pursue(&mut self, action: &Action) -> Result<(), Stop> {
        let mut pending = vec![action.clone()];
        for _ in 0..PATIENCE {
            let Some(next) = pending.last().cloned() else { return Ok(()) };
            match if self.settings.uses(Lever::Mechanics) { self.agent.need(&next) } else { Need::Nothing } {
                Need::Met => drop(pending.pop()),
                Need::Never(failure) => return Err(Stop::Impossible(failure.0)),
                // A tool that the action does not name is searched for like its objects.
                Need::First(mut first) if first.verb == "Grab" && !next.args.contains(&first.args[0]) => {
                    let tool = Thing { class: first.args[0].class.clone(), room: None, nth: 1 };
                    first.args[0] = self.locate(
                        &tool,
                        &mut Search { action: &first, position: 0, state: None, is_another: false, rejected: None },
                    )?;
                    pending.push(first);
                }
                Need::First(first) => pending.push(first),
                Need::Nothing => match self.agent.act(&next) {
                    Ok(()) => {
                        pending.pop();
                        self.remember(&next, !pending.is_empty());
                    }
                    Err(_) if !self.agent.correct(self.agent.history().len(), self.settings.max_corrections) => {
                        return Err(Stop::OutOfCorrections);
                    }
                    Err(failure)
                        if !self.settings.uses(Lever::Mechanics) || self.agent.need(&next) == Need::Nothing =>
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
        self.memory.repairs.extend(is_means.then(|| Action { verb: repair.into(), args: action.args.clone() }));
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
    Object { class: class.into(), number: 1 }
}

fn walk(to: Object) -> Action {
    Action { verb: "Walk".into(), args: vec![to] }
}

impl Stop {
    fn unless_impossible(self) -> Result<(), Self> {
        if let Self::Impossible(_) = self { Ok(()) } else { Err(self) }
    }
}
