//! What the agent knows at a decision, and the actions that this offers. The real gym reports the same over the bridge.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The targets that fit in a container.
pub(super) const CAPACITY: usize = 3;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Situation {
    pub clock: u32,
    pub frames: u32,
    /// See [`Rules::load`](super::Rules::load).
    pub load: usize,
    /// How many targets there are of each name.
    pub goal: BTreeMap<String, usize>,
    pub delivered: Vec<Known>,
    pub hands: [Option<Known>; 2],
    /// Of the container in hand.
    pub contents: Vec<Known>,
    /// The id of the agent's room.
    pub room: u32,
    pub rooms: Vec<Place>,
    /// What has been seen and still lies there.
    pub things: Vec<Known>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Known {
    pub id: u32,
    pub name: String,
    pub kind: Kind,
    #[serde(default)]
    pub room: u32,
    /// The frames of the way there.
    #[serde(default)]
    pub way: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub id: u32,
    pub kind: String,
    /// Whether it is of the kind that has the bed, which the agent knows from the start.
    pub is_bedroom: bool,
    pub explored: Explored,
    /// The frames of the way to its centre.
    pub way: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Target,
    Container,
    Bed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Explored {
    Not,
    Partly,
    Fully,
}

/// A high-level action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed<'a> {
    Grasp(&'a Known),
    PutIn,
    Deliver(&'a Known),
    GoTo(&'a Place),
    Explore(&'a Place),
}

impl Deed<'_> {
    pub fn way(self) -> u32 {
        match self {
            Self::Grasp(thing) | Self::Deliver(thing) => thing.way,
            Self::PutIn => 0,
            Self::GoTo(place) | Self::Explore(place) => place.way,
        }
    }
}

impl Place {
    pub fn may_hide_bed(&self) -> bool {
        self.is_bedroom && self.explored != Explored::Fully
    }
}

impl Situation {
    /// In the order of CoELA's menu.
    pub fn deeds(&self) -> Vec<Deed<'_>> {
        let (held, boxed) = (
            self.hands.iter().flatten().count(),
            self.holds(Kind::Container),
        );
        let graspable = [
            (Kind::Target, !self.is_full()),
            (Kind::Container, held < 2 && !boxed),
        ];
        let grasps = graspable
            .into_iter()
            .filter(|(_, can)| *can)
            .flat_map(|(kind, _)| self.known(kind));
        let put = (boxed && self.holds(Kind::Target) && self.contents.len() < CAPACITY)
            .then_some(Deed::PutIn);
        let deliver = self
            .known(Kind::Bed)
            .next()
            .filter(|_| held > 0)
            .map(Deed::Deliver);
        let others = self
            .rooms
            .iter()
            .filter(|place| place.id != self.room)
            .map(Deed::GoTo);
        let explore = self
            .here()
            .filter(|place| place.explored != Explored::Fully)
            .map(Deed::Explore);
        grasps
            .map(Deed::Grasp)
            .chain(put)
            .chain(deliver)
            .chain(others)
            .chain(explore)
            .collect()
    }

    pub fn here(&self) -> Option<&Place> {
        self.rooms.iter().find(|place| place.id == self.room)
    }

    pub fn known(&self, kind: Kind) -> impl Iterator<Item = &Known> {
        self.things.iter().filter(move |thing| thing.kind == kind)
    }

    pub fn holds(&self, kind: Kind) -> bool {
        self.hands.iter().flatten().any(|thing| thing.kind == kind)
    }

    /// The targets in the hands and the container.
    pub fn cargo(&self) -> impl Iterator<Item = &Known> {
        self.hands
            .iter()
            .flatten()
            .chain(&self.contents)
            .filter(|thing| thing.kind == Kind::Target)
    }

    /// Whether no further target can be grasped as things are.
    pub fn is_full(&self) -> bool {
        self.hands.iter().all(Option::is_some) || self.cargo().count() >= self.load
    }

    pub fn frames_left(&self) -> u32 {
        self.frames.saturating_sub(self.clock)
    }
}
