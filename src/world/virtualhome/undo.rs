//! Taking a step back with real actions.
//!
//! Each step notes what it is about to change. The way back is then rehearsed on a copy of the house as it is by
//! then, so it fits wherever the agent has got to, and one that would fail halfway is never offered.

use super::{Ix, Relation, Simulator, State, effects::Effect, rules::Rule};
use crate::world::{Action, Object};

/// What to restore.
#[derive(Clone, Copy, Debug)]
pub(super) enum Undo {
    Nothing,
    Impossible,
    Walk(Spot),
    Facing(Ix),
    Place(Ix, Place, Spot),
    State(Ix, State),
    /// Plugged in and on.
    Running(Ix),
    /// Sitting or lying on something, or standing.
    Posture(Option<(State, Ix)>),
}

/// Where the agent stands: what it last walked to, and where that was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spot {
    target: Ix,
    place: Place,
    room: Option<Ix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Held,
    Worn,
    At(Relation, Ix),
    Loose,
}

/// A verb and its nodes.
type Step = (&'static str, Vec<Ix>);

impl Undo {
    /// Notes what an effect on `x` is about to change.
    pub fn before(effect: Effect, house: &Simulator, x: Ix, spot: Spot) -> Self {
        match effect {
            Effect::None => Self::Nothing,
            Effect::Find if house.finds_in_place(x) => Self::Nothing,
            Effect::Walk | Effect::Find => Self::Walk(spot),
            Effect::Turn => {
                let faced = house
                    .edges
                    .targets(house.me, Relation::Facing)
                    .iter()
                    .find(|&y| house.knows(y));
                faced.map_or(Self::Nothing, Self::Facing)
            }
            Effect::Grab
            | Effect::Put(_)
            | Effect::Return
            | Effect::Drop
            | Effect::Wear
            | Effect::TakeOff => Self::Place(x, Place::of(house, x), spot),
            Effect::Pour => Self::Impossible,
            Effect::Set(state) if house.is(x, state) => Self::Nothing,
            Effect::Set(State::PluggedOut) if house.is(x, State::On) => Self::Running(x),
            Effect::Set(state) => Self::State(x, state.opposite()),
            Effect::Rest(_) | Effect::Stand => Self::Posture(house.posture().zip(house.seat)),
        }
    }

    /// The way back for an agent that now stands at `spot`.
    pub fn rehearse(self, house: &Simulator, spot: Spot) -> Option<Vec<Step>> {
        let mut rehearsal = Rehearsal {
            house: house.clone(),
            spot,
            steps: Vec::new(),
        };
        match self {
            Self::Nothing => {}
            Self::Impossible => return None,
            Self::Walk(spot) => rehearsal.go_back(spot)?,
            Self::Facing(x) => rehearsal.act(Effect::Turn, &[x])?,
            Self::Place(x, place, spot) => rehearsal.restore(x, place, spot)?,
            Self::State(x, state) => rehearsal.set(x, state)?,
            Self::Running(x) => {
                rehearsal.set(x, State::PluggedIn)?;
                rehearsal.set(x, State::On)?;
            }
            Self::Posture(None) => rehearsal.stand()?,
            Self::Posture(Some(rest)) if house.posture().zip(house.seat) == Some(rest) => {}
            Self::Posture(Some((posture, seat))) => {
                rehearsal.stand()?;
                rehearsal.reach(seat)?;
                rehearsal.act(Effect::Rest(posture), &[seat])?;
            }
        }
        Some(rehearsal.steps)
    }
}

impl Spot {
    pub fn at(house: &Simulator, target: Ix) -> Self {
        Self {
            target,
            place: Place::of(house, target),
            room: house.room(house.me).ok(),
        }
    }
}

impl Place {
    fn of(house: &Simulator, x: Ix) -> Self {
        match house.support(x) {
            _ if house.holds(x) => Self::Held,
            Some((Relation::On, support)) if support == house.me => Self::Worn,
            Some((relation, support)) => Self::At(relation, support),
            None => Self::Loose,
        }
    }
}

/// Every method gives `None` if an action that it needs would fail.
struct Rehearsal {
    house: Simulator,
    spot: Spot,
    steps: Vec<Step>,
}

impl Rehearsal {
    fn act(&mut self, effect: Effect, nodes: &[Ix]) -> Option<()> {
        let rule = Rule::causing(effect)?;
        let args = nodes.iter().map(|&x| Object {
            class: self.house.class(x).into(),
            number: self.house.things[x].id,
        });
        let action = Action {
            verb: rule.name.into(),
            args: args.collect(),
        };
        self.house
            .step(&action)
            .then(|| self.steps.push((rule.name, nodes.to_vec())))
    }

    fn stand(&mut self) -> Option<()> {
        if self.house.seated() {
            self.act(Effect::Stand, &[])
        } else {
            Some(())
        }
    }

    fn walk(&mut self, x: Ix) -> Option<()> {
        self.stand()?;
        self.act(Effect::Walk, &[x])?;
        self.spot = Spot::at(&self.house, x);
        Some(())
    }

    /// Makes `x` both near and known.
    fn reach(&mut self, x: Ix) -> Option<()> {
        match (self.house.near(x), self.house.knows(x)) {
            (true, true) => Some(()),
            (true, false) => self.act(Effect::Find, &[x]),
            (false, _) => self.walk(x),
        }
    }

    /// Walks to the spot's target or, if that has been moved since, to what it was on, or to the room.
    fn go_back(&mut self, spot: Spot) -> Option<()> {
        if self.spot == spot {
            return Some(());
        }
        let target = Some(spot.target)
            .filter(|&x| Place::of(&self.house, x) == spot.place && !self.house.holds(x));
        let support = if let Place::At(_, support) = spot.place {
            Some(support)
        } else {
            None
        };
        let landmark = [target, support, spot.room]
            .into_iter()
            .flatten()
            .find(|&x| self.house.room(x).ok() == spot.room)?;
        if landmark == self.spot.target && self.spot.room == spot.room {
            Some(())
        } else {
            self.walk(landmark)
        }
    }

    fn set(&mut self, x: Ix, state: State) -> Option<()> {
        if self.house.is(x, state) {
            return Some(());
        }
        self.reach(x)?;
        self.act(Effect::Set(state), &[x]).or_else(|| {
            // Closing needs no free hand, but opening again does.
            let burden = self
                .house
                .held()
                .last()
                .filter(|_| self.house.free_hand().is_err())?;
            self.act(Effect::Drop, &[burden])?;
            self.act(Effect::Set(state), &[x])?;
            self.act(Effect::Grab, &[burden])
        })
    }

    fn restore(&mut self, x: Ix, place: Place, spot: Spot) -> Option<()> {
        if Place::of(&self.house, x) == place {
            return Some(());
        }
        self.take(x)?;
        match place {
            Place::Held => Some(()),
            Place::Worn => self.act(Effect::Wear, &[x]),
            Place::At(relation, support) => {
                self.reach(support)?;
                self.through(relation, support, |this| {
                    this.act(Effect::Put(relation), &[x, support])
                })
            }
            Place::Loose => {
                self.go_back(spot)?;
                self.act(Effect::Drop, &[x])
            }
        }
    }

    fn take(&mut self, x: Ix) -> Option<()> {
        let grab = |this: &mut Self| {
            this.reach(x)?;
            this.act(Effect::Grab, &[x])
        };
        match Place::of(&self.house, x) {
            Place::Held => Some(()),
            Place::Loose => grab(self),
            Place::Worn => {
                self.act(Effect::TakeOff, &[x])?;
                grab(self)
            }
            Place::At(relation, support) => {
                // The support's room is right even when the room of a thing that was carried there lags.
                if !self.house.near(x) {
                    self.walk(support)?;
                }
                self.through(relation, support, grab)
            }
        }
    }

    /// Does something on or in a support. A closed container is opened for it and closed again.
    fn through(
        &mut self,
        relation: Relation,
        support: Ix,
        deed: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        if relation != Relation::Inside || !self.house.is(support, State::Closed) {
            return deed(self);
        }
        self.set(support, State::Open)?;
        deed(self)?;
        self.set(support, State::Closed)
    }
}
