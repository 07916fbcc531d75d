//! The primitives: turning, stepping and handling, with what each costs and lets the agent see.

use std::f64::consts::{FRAC_1_SQRT_2, PI};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::floor::{TURN_FRAMES, turn};
use super::{Cell, Explored, Kind, Map, Point, Rules, Scenario, distance};

const GRASP_FRAMES: u32 = 7;
const PUT_FRAMES: u32 = 51;
const DROP_FRAMES: u32 = 32;
/// A carried target counts within this many metres of the bed.
const DELIVERY: f64 = 3.0;

/// The agent in its house. Things go by their index in [`Scenario::things`], and those not yet seen are never given out.
#[derive(Clone, Debug)]
pub struct Body<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) state: State,
    pub rules: Rules,
    clock: u32,
    route: Vec<Visit>,
}

/// All that a snapshot brings back. The clock is not part of it.
#[derive(Clone, Debug)]
pub(super) struct State {
    pub cell: Cell,
    pub heading: u8,
    pub hands: [Option<usize>; 2],
    /// Of the container in hand.
    pub contents: Vec<usize>,
    /// In the order of sighting.
    pub seen: Vec<usize>,
    pub taken: Vec<usize>,
    /// Each with its frame.
    pub delivered: Vec<(usize, u32)>,
    pub puts: usize,
    pub explored: Vec<Explored>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit(pub u32, pub Point);

impl<'a> Body<'a> {
    pub fn new(scenario: &'a Scenario, rules: Rules) -> Self {
        let state = State {
            cell: scenario.start,
            heading: 0,
            hands: [None; 2],
            contents: Vec::new(),
            seen: Vec::new(),
            taken: Vec::new(),
            delivered: Vec::new(),
            puts: 0,
            explored: vec![Explored::Not; scenario.map.floor.rooms.len()],
        };
        let mut body = Self {
            scenario,
            state,
            rules,
            clock: 0,
            route: Vec::new(),
        };
        body.spend(0);
        body
    }

    pub fn map(&self) -> &'a Map {
        &self.scenario.map
    }

    pub fn clock(&self) -> u32 {
        self.clock
    }

    pub fn position(&self) -> Point {
        self.map().centre(self.state.cell)
    }

    pub(super) fn room(&self) -> usize {
        self.map().room(self.position())
    }

    /// Each place that the agent has come to, with its frame.
    pub fn route(&self) -> &[Visit] {
        &self.route
    }

    pub fn is_over(&self) -> bool {
        self.clock >= self.rules.frames
            || self.state.delivered.len() == self.scenario.targets().count()
    }

    /// The share of the targets that has been delivered.
    pub fn transport_rate(&self) -> f64 {
        self.state.delivered.len() as f64 / self.scenario.targets().count() as f64
    }

    /// The area under the curve of that share over time.
    pub fn efficiency(&self) -> f64 {
        let early = |&(_, frame): &(usize, u32)| {
            (1.0 - f64::from(frame) / f64::from(self.rules.frames)).max(0.0)
        };
        self.state
            .delivered
            .iter()
            .map(early)
            .fold(0.0, |sum, x| sum + x)
            / self.scenario.targets().count() as f64
    }

    /// The things of a kind that have been seen and still lie there, in the order of sighting.
    pub fn known(&self, kind: Kind) -> impl Iterator<Item = usize> {
        let seen = self.state.seen.iter().copied();
        seen.filter(move |thing| {
            self.scenario.things[*thing].kind == kind && !self.state.taken.contains(thing)
        })
    }

    /// How many hands hold a thing of this kind.
    pub fn holds(&self, kind: Kind) -> usize {
        self.state
            .hands
            .iter()
            .flatten()
            .filter(|&&thing| self.scenario.things[thing].kind == kind)
            .count()
    }

    /// The targets in the container.
    pub fn packed(&self) -> usize {
        self.state.contents.len()
    }

    pub fn has_taken_all(&self) -> bool {
        let taken = self
            .state
            .taken
            .iter()
            .filter(|&&thing| self.scenario.things[thing].kind == Kind::Target);
        taken.count() == self.scenario.targets().count()
    }

    /// Whether a cell lies in the view cone at such a distance, with no wall before it.
    pub fn sees(&self, range: RangeInclusive<f64>) -> impl Fn(Cell) -> bool + use<'a> {
        let (map, from, here) = (self.map(), self.state.cell, self.position());
        let (sin, cos) = (f64::from(self.state.heading) * PI / 12.0).sin_cos();
        move |cell| {
            let there = map.centre(cell);
            let (ahead, away) = (
                (there[0] - here[0]) * sin + (there[1] - here[1]) * cos,
                distance(here, there),
            );
            range.contains(&away)
                && ahead >= away * FRAC_1_SQRT_2 - 1e-9
                && map.is_clear(from, cell)
        }
    }

    /// One turn or step on the way to a cell. False if the agent is there.
    pub fn head_for(&mut self, goal: Cell) -> bool {
        let Some((to, heading, frames)) =
            self.map().next(self.state.cell, self.state.heading, goal)
        else {
            return false;
        };
        match turn(self.state.heading, heading).signum() {
            0 => {
                self.state.cell = to;
                self.spend(frames);
            }
            side => self.turn(side),
        }
        true
    }

    /// One turn or step on the way to a known thing. False if the agent is at it.
    pub fn approach(&mut self, thing: usize) -> bool {
        let thing = &self.scenario.things[thing];
        let reach = if thing.kind == Kind::Bed { 1.5 } else { 1.0 };
        let is_there =
            self.room() == thing.room && distance(self.position(), thing.item.position) < reach;
        !is_there && self.head_for(thing.cell)
    }

    /// By 15 degrees: 1 to the right, -1 to the left.
    pub fn turn(&mut self, side: i8) {
        self.state.heading = (self.state.heading as i8 + side).rem_euclid(24) as u8;
        self.spend(TURN_FRAMES);
    }

    /// With the first free hand.
    pub fn grasp(&mut self, thing: usize) {
        let over = self.is_over();
        if let Some(hand) = self
            .state
            .hands
            .iter_mut()
            .find(|hand| hand.is_none() && !over)
        {
            *hand = Some(thing);
            self.state.taken.push(thing);
            self.spend(GRASP_FRAMES);
        }
    }

    /// Puts the target in one hand into the container in the other.
    pub fn put_in(&mut self) {
        let is_target = |thing: &mut usize| self.scenario.things[*thing].kind == Kind::Target;
        if !self.is_over()
            && let Some(target) = self
                .state
                .hands
                .iter_mut()
                .find_map(|hand| hand.take_if(is_target))
        {
            self.state.contents.push(target);
            self.state.puts += 1;
            self.spend(PUT_FRAMES);
        }
    }

    /// Empties both hands. What is dropped is gone.
    pub fn drop_all(&mut self) {
        for hand in 0..2 {
            if !self.is_over() && self.state.hands[hand].take().is_some() {
                if self.holds(Kind::Container) == 0 {
                    self.state.contents.clear();
                }
                self.spend(DROP_FRAMES);
            }
        }
    }

    /// What follows every primitive.
    pub(super) fn spend(&mut self, frames: u32) {
        self.clock += frames;
        let (here, room, things) = (self.position(), self.room(), &self.scenario.things);
        if self.route.last().is_none_or(|last| last.1 != here) {
            self.route.push(Visit(self.clock, here));
        }
        let (sees, sees_bed) = (self.sees(1.2..=5.0), self.sees(0.0..=10.0));
        let State {
            hands,
            contents,
            delivered,
            seen,
            explored,
            ..
        } = &mut self.state;
        explored[room] = explored[room].max(Explored::Partly);
        let bed = &things[self.scenario.bed()];
        if room == bed.room && distance(here, bed.item.position) < DELIVERY {
            for &thing in hands.iter().flatten().chain(&*contents) {
                if things[thing].kind == Kind::Target
                    && delivered.iter().all(|&(other, _)| other != thing)
                {
                    delivered.push((thing, self.clock));
                }
            }
        }
        for (index, thing) in things.iter().enumerate() {
            if !seen.contains(&index)
                && if thing.kind == Kind::Bed {
                    sees_bed(thing.cell)
                } else {
                    sees(thing.cell)
                }
            {
                seen.push(index);
            }
        }
    }
}
