//! What actions do, once their checks have passed.

use super::{
    Ix,
    Relation::{self, *},
    Simulator, State,
    classes::Property,
    fault::Fault,
    rules::{Rule, need},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    Walk,
    Find,
    Turn,
    Grab,
    Put(Relation),
    /// Put it where it was picked up.
    Return,
    Drop,
    Pour,
    Wear,
    TakeOff,
    Set(State),
    Rest(State),
    Stand,
}

impl Effect {
    /// Whether it makes its object known. All other verbs take known objects only.
    pub fn finds(self) -> bool {
        matches!(self, Self::Walk | Self::Find)
    }

    /// Whether some verb has this effect on objects of `x`'s kind.
    pub fn suits(self, house: &Simulator, x: Ix) -> bool {
        Rule::causing(self).is_some_and(|rule| rule.suits(house, x))
    }

    /// Fails, if at all, before it has changed anything.
    pub fn apply(self, house: &mut Simulator, x: Ix, target: Ix) -> Result<(), Fault> {
        let me = house.me;
        match self {
            Self::None => {}
            Self::Walk => house.walk(x)?,
            Self::Find => house.find(x)?,
            Self::Turn => {
                house.edges.clear(me, Facing);
                house.edges.add(me, Facing, x);
            }
            Self::Grab => house.grab(x)?,
            Self::Put(relation) => house.put(x, relation, target),
            Self::Return => {
                let (relation, origin) = house.origins[x].ok_or(Fault::Is(x, "not grabbed"))?;
                let put = Rule::causing(Self::Put(if relation == Inside { Inside } else { On }));
                put.ok_or(Fault::Unsupported)?.check(house, x, origin)?;
                // The place of a thing that lay on the floor is its room.
                let is_back = origin != me || house.handled_in[x] == house.room(me).ok();
                need(
                    is_back || !house.is_everyday,
                    Fault::Is(x, "was picked up in another room"),
                )?;
                house.put(x, relation, origin);
            }
            Self::Drop => {
                house.edges.add(x, Inside, house.room(me)?);
                house.release(x);
                house.origins[x] = None;
            }
            Self::Pour => house.pour(x, target),
            Self::Wear => {
                house.edges.add(x, On, me);
                house.release(x);
            }
            Self::TakeOff => {
                house.edges.remove(x, On, me);
                house.handled_in[x] = house.room(me).ok();
            }
            Self::Set(state) => {
                house.set(x, state);
                house.stop_if_unplugged(x);
            }
            Self::Rest(posture) => house.rest(x, posture),
            Self::Stand => {
                house.states[me] &= !(State::Sitting.bit() | State::Lying.bit());
                house.leave_seat();
            }
        }
        Ok(())
    }
}

impl Simulator {
    fn grab(&mut self, x: Ix) -> Result<(), Fault> {
        let (me, hand, room) = (self.me, self.free_hand()?, self.room(self.me)?);
        let load = if self.is_everyday {
            self.load(x)
        } else {
            Vec::new()
        };
        let beside = self.neighbours(x, Close).find(|y| !load.contains(y));
        let origin = self.support(x).or(beside.map(|y| (Close, y)));
        if self.is_everyday {
            self.edges.clear(x, On);
            self.carry(x, room);
        } else {
            self.edges.cut(x, [On, Inside, Close]);
        }
        self.handled_in[x] = Some(room);
        self.edges.link(me, x);
        self.edges.add(me, hand, x);
        self.edges.add(x, Inside, room);
        if let Some((_, source)) = origin {
            self.edges.link(me, source);
            self.origins[x] = origin;
        }
        Ok(())
    }

    fn put(&mut self, x: Ix, relation: Relation, target: Ix) {
        self.release(x);
        self.edges.link(self.me, target);
        self.edges.link(x, target);
        self.edges.add(x, relation, target);
        self.origins[x] = None;
        if relation == Inside {
            self.poured.retain(|&portion| portion != (x, target));
        }
    }

    fn pour(&mut self, x: Ix, target: Ix) {
        if self.class(x) == "water" {
            // Water has no carton, so nothing stays in the hand.
            self.edges.add(x, Inside, target);
            self.release(x);
        } else if !self.is_everyday {
            self.edges.add(x, Inside, target);
        } else if self.has(x, Property::Recipient) {
            self.decant(x, target);
        } else {
            self.pour_some(x, target);
        }
    }

    fn release(&mut self, x: Ix) {
        self.edges.remove(self.me, HoldsRh, x);
        self.edges.remove(self.me, HoldsLh, x);
        self.handled_in[x] = self.room(self.me).ok();
    }

    fn leave_seat(&mut self) {
        self.seat = None;
        if self.is_everyday {
            self.edges.clear(self.me, On);
        }
    }

    fn rest(&mut self, seat: Ix, posture: State) {
        self.leave_seat();
        self.edges.add(self.me, On, seat);
        if posture == State::Sitting {
            for view in self.edges.targets(seat, Facing).iter().collect::<Vec<_>>() {
                self.edges.add(self.me, Facing, view);
            }
        }
        self.set(self.me, posture);
        self.seat = Some(seat);
    }
}
