//! Finding an object on which an action would change something: in sight, in other rooms, then in containers.

use itertools::Itertools;
use serde_json::json;

use super::{Effort, Errand, Stop, first};
use crate::planner::Lever;
use crate::planner::english::words;
use crate::planner::outcome::fact::Thing;
use crate::planner::outcome::task::Wording;
use crate::world::{Action, Need, Object};

/// The kinds of container that are opened in one search.
const CONTAINERS: usize = 10;

/// The objects of one class that are looked at before it is given up.
const OF_A_KIND: u32 = 12;

/// The object that is looked for: the one at `position` in `action`.
pub(super) struct Search<'a> {
    pub action: &'a Action,
    pub position: usize,
    /// The state that the action is to give it.
    pub state: Option<&'a str>,
    /// Whether it must be one that no outcome has had yet.
    pub is_another: bool,
    /// Why the last one seen would not do.
    pub rejected: Option<Stop>,
}

impl Errand<'_, '_> {
    pub(super) fn locate(&mut self, thing: &Thing, search: &mut Search) -> Result<Object, Stop> {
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
            if thing.room.is_some()
                && self
                    .brief
                    .is_some_and(|brief| Wording::new(&brief.task.name).says(&room))
            {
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
        let passed = self
            .memory
            .passed
            .get(&kind)
            .copied()
            .filter(|_| thing.nth > 1)
            .unwrap_or(0);
        for number in passed + 1..=passed + OF_A_KIND {
            if found.is_some() || search.rejected.is_some() && self.effort != Effort::Thorough {
                break;
            }
            let next = Object {
                class: thing.class.clone(),
                number,
            };
            match self.pursue(&walk(next.clone())) {
                Err(Stop::Impossible(_)) => break,
                other => other?,
            }
            self.memory.passed.insert(kind.clone(), number);
            // Nothing is known against a sink that is built into a counter.
            found = self
                .pick(search)
                .or(self.agent.look(&next).is_none().then_some(next));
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
        let holds_things = |class: &&String| {
            self.agent.affords("Open", 0, class) && self.agent.affords("PutIn", 1, class)
        };
        let containers = self
            .agent
            .schema()
            .objects
            .iter()
            .filter(holds_things)
            .cloned()
            .collect_vec();
        for class in self
            .likeliest(thing, &containers, "container")?
            .into_iter()
            .take(CONTAINERS)
        {
            if !self
                .agent
                .sights()
                .iter()
                .any(|(object, _)| object.class == class)
            {
                self.go(&class).or_else(Stop::unless_impossible)?;
            }
            for (container, _) in self
                .agent
                .sights()
                .into_iter()
                .filter(|(object, _)| object.class == class)
            {
                self.prepare(&Action {
                    verb: "Open".into(),
                    args: vec![container],
                })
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
                    _ if search.is_another && self.memory.chosen.values().contains(object) => {
                        Some(Stop::AlreadyTrue)
                    }
                    // The first object may not be chosen yet, and so says nothing against a target.
                    _ if search.position > 0 || !self.settings.uses(Lever::Choice) => return true,
                    _ if sight
                        .states
                        .iter()
                        .any(|state| Some(state.as_str()) == search.state) =>
                    {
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
    fn likeliest(
        &mut self,
        thing: &Thing,
        places: &[String],
        kind: &str,
    ) -> Result<Vec<String>, Stop> {
        let asks = places.len() > 1 && self.settings.uses(Lever::Places);
        let Some(brief) = self.brief.filter(|_| asks) else {
            return Ok(places.to_vec());
        };
        let variables = json!({ "thing": words(&thing.class), "kind": kind });
        Ok(
            brief.rank(self.agent, "where", variables, places.to_vec(), |place| {
                format!(" {}.", words(place))
            })?,
        )
    }

    fn go(&mut self, class: &str) -> Result<(), Stop> {
        self.pursue(&walk(first(class)))
    }
}

fn walk(to: Object) -> Action {
    Action {
        verb: "Walk".into(),
        args: vec![to],
    }
}
