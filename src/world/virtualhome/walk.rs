//! Walking and finding, and the doors in the way.

use super::{Ix, Relation::*, Simulator, State, classes::Property, fault::Fault, rules::need};

/// A door or doorway that joins two rooms.
#[derive(Debug)]
pub(super) struct Door {
    node: Ix,
    rooms: [Ix; 2],
}

impl Door {
    pub fn at(house: &Simulator, node: Ix) -> Option<Self> {
        let rooms = house
            .edges
            .targets(node, Between)
            .iter()
            .collect::<Vec<_>>()
            .try_into()
            .ok()?;
        is_door(house, node).then_some(Self { node, rooms })
    }
}

fn is_door(house: &Simulator, x: Ix) -> bool {
    matches!(house.class(x), "door" | "doorjamb")
}

impl Simulator {
    pub(super) fn walk(&mut self, x: Ix) -> Result<(), Fault> {
        need(!self.seated(), Fault::Seated)?;
        let me = self.me;
        let here = self.room(me)?;
        let there = self.destination(x, here)?;
        self.check_doors(x, here, there)?;
        self.edges.cut(me, [Inside, Close, Facing]);
        if self.is_everyday {
            self.carry(me, there);
        }
        let mut within_reach: Vec<_> = self
            .neighbours(x, Inside)
            .chain(self.body_parts.iter().copied())
            .collect();
        self.edges.add(me, Inside, there);
        for &y in within_reach.iter().chain(&[x]) {
            self.edges.link(me, y);
        }
        within_reach.clear();
        if !self.is_everyday {
            within_reach.extend(self.held());
        }
        for &held in &within_reach {
            self.edges.cut(held, [Inside, Close, Facing]);
        }
        for &held in &within_reach {
            // Carried things lag one walk behind, as they do in the reference.
            self.edges.add(held, Inside, here);
        }
        if self.has(x, Property::Surfaces) {
            within_reach.extend(self.edges.sources(On, x).iter());
        }
        for y in within_reach {
            self.edges.link(me, y);
        }
        Ok(())
    }

    /// The room in which a walk to `x` ends. Under everyday rules, one to a door ends on its near side.
    fn destination(&self, x: Ix, here: Ix) -> Result<Ix, Fault> {
        let door = self.doors.iter().find(|door| door.node == x);
        let sides = door.filter(|_| self.is_everyday).map(|door| door.rooms);
        let distance = |side| Some((self.open_route(here, side)?.len(), side));
        match sides.into_iter().flatten().filter_map(distance).min() {
            Some((_, side)) => Ok(side),
            None => self.room(x),
        }
    }

    pub(super) fn find(&mut self, x: Ix) -> Result<(), Fault> {
        if !self.finds_in_place(x) {
            return self
                .walk(x)
                .map_err(|cause| Fault::Unreached(x, Box::new(cause)));
        }
        need(self.near(x), Fault::Far(x))?;
        self.edges.clear(self.me, Facing);
        self.edges.link(self.me, x);
        Ok(())
    }

    pub(super) fn finds_in_place(&self, x: Ix) -> bool {
        self.edges.has(x, On, self.me)
            || self.has(x, Property::BodyPart)
            || self.near(x)
            || self.seated()
    }

    pub(super) fn is_here(&self, x: Ix) -> bool {
        self.room(x).ok() == self.room(self.me).ok() || self.is_everyday && self.is_door_of_here(x)
    }

    pub(super) fn is_door_of_here(&self, x: Ix) -> bool {
        let is_between = |here| self.edges.has(x, Between, here);
        is_door(self, x) && self.room(self.me).is_ok_and(is_between)
    }

    /// The first closed door on the way to `x`, if there is no way around.
    pub(super) fn door_in_the_way(&self, x: Ix) -> Option<Ix> {
        let here = self.room(self.me).ok()?;
        match self.check_doors(x, here, self.destination(x, here).ok()?) {
            Err(Fault::Doors { doors, .. }) => doors.last().copied(),
            _ => None,
        }
    }

    fn check_doors(&self, x: Ix, here: Ix, there: Ix) -> Result<(), Fault> {
        if here == there || self.is_open_plan || self.is_door_of_here(x) {
            return Ok(());
        }
        if self.open_route(here, there).is_some() {
            return Ok(());
        }
        let mut doors = self
            .route(here, there, |_| true)
            .ok_or(Fault::NoPath { here, there })?;
        doors.retain(|&door| self.is(door, State::Closed));
        need(
            doors.last() == Some(&x),
            Fault::Doors { doors, here, there },
        )
    }

    fn open_route(&self, here: Ix, there: Ix) -> Option<Vec<Ix>> {
        self.route(here, there, |door| !self.is(door, State::Closed))
    }

    /// The doors on a shortest route, from the far end.
    fn route(&self, here: Ix, there: Ix, passable: impl Fn(Ix) -> bool) -> Option<Vec<Ix>> {
        // Each room reached, with the door into it and the entry of the room before.
        let mut reached = vec![(here, here, 0)];
        let mut at = 0;
        while reached.get(at)?.0 != there {
            let room = reached[at].0;
            for door in self
                .doors
                .iter()
                .filter(|door| door.rooms.contains(&room) && passable(door.node))
            {
                let next = door.rooms[usize::from(door.rooms[0] == room)];
                if reached.iter().all(|&(seen, ..)| seen != next) {
                    reached.push((next, door.node, at));
                }
            }
            at += 1;
        }
        let entries = std::iter::successors(Some(at), |&at| Some(reached[at].2));
        Some(
            entries
                .take_while(|&at| at != 0)
                .map(|at| reached[at].1)
                .collect(),
        )
    }
}
