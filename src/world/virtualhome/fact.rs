//! Statements about particular objects, of which goals are made.

use serde::Serialize;

use super::{Ix, Relation, Simulator, State, classes::Property, effects::Effect};

/// A state or an edge, by node id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Fact {
    State(u32, State),
    Edge(u32, Relation, u32),
}

impl Fact {
    /// Whether it is true of the house, even where VirtualHome's rules leave an edge that says otherwise.
    pub fn holds(self, house: &Simulator) -> bool {
        match self {
            Self::State(id, state) => house.index(id).is_some_and(|x| house.is(x, state)),
            Self::Edge(from, relation, to) => house
                .index(from)
                .zip(house.index(to))
                .is_some_and(|(from, to)| relates(house, from, relation, to)),
        }
    }

    /// Whether the graph says so, with the edges that VirtualHome's rules leave behind.
    pub fn is_in_graph(self, house: &Simulator) -> bool {
        let Self::Edge(from, relation, to) = self else {
            return self.holds(house);
        };
        let ends = house.index(from).zip(house.index(to));
        ends.is_some_and(|(from, to)| house.edges.has(from, relation, to))
    }

    /// Such as `cup (3) on table (7)`.
    pub fn describe(self, house: &Simulator) -> String {
        let name = |id| format!("{} ({id})", house.class_of(id));
        match self {
            Self::State(id, state) => format!("{} is {state}", name(id)),
            Self::Edge(from, relation, to) => format!("{} {relation} {}", name(from), name(to)),
        }
    }

    /// The same fact, whichever hand it is about.
    pub fn either_hand(self) -> Self {
        if let Self::Edge(from, Relation::HoldsLh, to) = self {
            Self::Edge(from, Relation::HoldsRh, to)
        } else {
            self
        }
    }

    /// Whether some verb could make it true of objects of these kinds. It takes no account of what is in the way.
    pub fn is_attainable(self, house: &Simulator) -> bool {
        match self {
            Self::State(id, state) => house.index(id).is_some_and(|x| can_become(house, x, state)),
            Self::Edge(from, relation, to) => house
                .index(from)
                .zip(house.index(to))
                .is_some_and(|(from, to)| can_relate(house, from, relation, to)),
        }
    }
}

impl Simulator {
    /// The lasting changes since `start`: new states, and what is now held, or on or in something else.
    /// Where the character stands and looks does not count, nor the room that a carried thing is in.
    pub fn changes(&self, start: &Self) -> Vec<Fact> {
        let id = |x: Ix| self.things[x].id;
        let dropped = |x| start.support(x).is_some() && self.support(x).is_none() && !self.holds(x);
        let edges =
            self.edges.without(&start.edges).into_iter().filter(
                |&(_, relation, to)| match relation {
                    Relation::On | Relation::Inside => !self.things[to].is_room,
                    _ => matches!(relation, Relation::HoldsLh | Relation::HoldsRh),
                },
            );
        let on_floors = self
            .all()
            .filter(|&x| dropped(x))
            .filter_map(|x| Some((x, Relation::Inside, self.whereabouts(x)?)));
        let edges = edges
            .chain(on_floors)
            .map(|(from, relation, to)| Fact::Edge(id(from), relation, id(to)));
        let states = super::script::states_gained(self, &start.states, &self.states)
            .into_iter()
            .map(|(id, state)| Fact::State(id, state));
        states
            .chain(edges)
            .filter(|fact| fact.holds(self))
            .collect()
    }
}

fn relates(house: &Simulator, from: Ix, relation: Relation, to: Ix) -> bool {
    let has_edge = house.edges.has(from, relation, to);
    match relation {
        Relation::On if from == house.me => house.seat == Some(to),
        Relation::Inside if house.things[to].is_room && house.portable(from) => {
            house.whereabouts(from) == Some(to)
        }
        Relation::Inside => has_edge || house.containers(from).any(|container| container == to),
        _ => has_edge,
    }
}

fn can_become(house: &Simulator, x: Ix, state: State) -> bool {
    match state {
        State::Sitting | State::Lying => {
            x == house.me
                && house
                    .all()
                    .any(|seat| Effect::Rest(state).suits(house, seat))
        }
        State::Clean => true,
        _ => Effect::Set(state).suits(house, x) && house.is(x, state.opposite()),
    }
}

fn can_relate(house: &Simulator, from: Ix, relation: Relation, to: Ix) -> bool {
    match relation {
        _ if from == to => false,
        Relation::Between => false,
        Relation::HoldsLh | Relation::HoldsRh => from == house.me && house.portable(to),
        Relation::Facing => from == house.me,
        Relation::Close => from == house.me || house.portable(from) || house.portable(to),
        Relation::On if from == house.me => [State::Sitting, State::Lying]
            .into_iter()
            .any(|posture| Effect::Rest(posture).suits(house, to)),
        Relation::Inside if from == house.me => house.things[to].is_room,
        Relation::Inside if house.things[to].is_room => house.portable(from),
        Relation::On => house.portable(from) && (to != house.me || Effect::Wear.suits(house, from)),
        Relation::Inside => {
            let opens = !house.has(to, Property::CanOpen)
                || house.is(to, State::Open)
                || house.is(to, State::Closed);
            house.portable(from) && house.things[to].takes_in && opens
        }
    }
}
