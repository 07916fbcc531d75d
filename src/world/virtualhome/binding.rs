//! Which node each of a plan's names stands for.

use super::{Ix, Simulator};
use crate::world::Object;

/// Handles start well above any number that a plan is likely to use.
const FIRST_HANDLE: u32 = 101;

#[derive(Clone, Debug, Default)]
pub(super) struct Bindings {
    /// The plan's own names. Each uses up its node.
    names: Vec<(Object, Ix)>,
    /// Names made up for undoing and looking, which leave their nodes free for the plan.
    handles: Vec<(Object, Ix)>,
    /// For binding with full knowledge of the house: the room that was named last.
    pub informed: Option<Ix>,
}

impl Bindings {
    /// The node of a name. A new name takes the lowest unused node in sight, or else the lowest not shut in,
    /// or else a fixture. An informed one takes the lowest in the room named last, or else the lowest of all.
    pub fn bind(&mut self, object: &Object, house: &Simulator, visible: &[bool]) -> Option<Ix> {
        let node = self.node(object).or_else(|| {
            let unused = || {
                house
                    .all()
                    .filter(|&x| house.class(x) == object.class && self.own_name(x).is_none())
            };
            let outside = |room: Option<Ix>| move |&x: &Ix| house.room(x).ok() != room;
            let node = if self.informed.is_some() {
                unused().min_by_key(outside(self.informed))?
            } else {
                let in_the_open = unused()
                    .find(|&x| visible[x])
                    .or_else(|| unused().find(|&x| !house.shut_in(x)));
                // VirtualHome's houses put sinks inside closed counters, where no plan would think to look.
                let fixtures = unused().filter(|&x| !house.portable(x));
                in_the_open.or_else(|| fixtures.min_by_key(outside(house.room(house.me).ok())))?
            };
            self.names.push((object.clone(), node));
            Some(node)
        })?;
        self.informed = self.informed.map(|room| {
            if house.things[node].is_room {
                node
            } else {
                room
            }
        });
        Some(node)
    }

    /// Lets a name that is still free stand for a node from now on.
    pub fn tie(&mut self, object: &Object, x: Ix) {
        if self.node(object).is_none() {
            self.names.push((object.clone(), x));
        }
    }

    /// The plan's name for a node, or else a handle that says nothing of its id.
    pub fn name(&mut self, x: Ix, house: &Simulator) -> Object {
        if let Some((object, _)) = self
            .names
            .iter()
            .chain(&self.handles)
            .find(|&&(_, node)| node == x)
        {
            return object.clone();
        }
        let handle = self.free_name(house.class(x), FIRST_HANDLE);
        self.handles.push((handle.clone(), x));
        handle
    }

    /// The plan's name for a node. One that has none gets the lowest number that is free in its class.
    pub fn adopt(&mut self, x: Ix, house: &Simulator) -> Object {
        if let Some(name) = self.own_name(x) {
            return name.clone();
        }
        let name = self.free_name(house.class(x), 1);
        self.names.push((name.clone(), x));
        name
    }

    fn free_name(&self, class: &str, number: u32) -> Object {
        let class = class.into();
        let mut name = Object { class, number };
        while self.node(&name).is_some() {
            name.number += 1;
        }
        name
    }

    /// `the cup`, or `cup 2` where the plan calls it so.
    pub fn english(&self, x: Ix, house: &Simulator) -> String {
        english(
            house.class(x),
            self.own_name(x).map_or(1, |object| object.number),
        )
    }

    pub fn node(&self, object: &Object) -> Option<Ix> {
        self.names
            .iter()
            .chain(&self.handles)
            .find(|(name, _)| name == object)
            .map(|&(_, node)| node)
    }

    fn own_name(&self, x: Ix) -> Option<&Object> {
        self.names
            .iter()
            .find(|&&(_, node)| node == x)
            .map(|(object, _)| object)
    }
}

pub(super) fn english(class: &str, number: u32) -> String {
    if (2..FIRST_HANDLE).contains(&number) {
        format!("{class} {number}")
    } else {
        format!("the {class}")
    }
}
