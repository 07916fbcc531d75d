//! What actions do, once their checks have passed.

use super::{
    Ix,
    Relation::{self, *},
    Simulator, State,
    fault::Fault,
    rules::Rule,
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
                house.put(x, relation, origin);
            }
            Self::Drop => {
                house.edges.add(x, Inside, house.room(me)?);
                house.release(x);
                house.origins[x] = None;
            }
            Self::Pour => {
                house.edges.add(x, Inside, target);
                if house.class(x) == "water" {
                    house.release(x);
                }
            }
            Self::Wear => {
                house.edges.add(x, On, me);
                house.release(x);
            }
            Self::TakeOff => house.edges.remove(x, On, me),
            Self::Set(state) => house.set(x, state),
            Self::Rest(posture) => house.rest(x, posture),
            Self::Stand => {
                house.states[me] &= !(State::Sitting.bit() | State::Lying.bit());
                house.seat = None;
            }
        }
        Ok(())
    }
}

impl Simulator {
    fn grab(&mut self, x: Ix) -> Result<(), Fault> {
        let (me, hand, room) = (self.me, self.free_hand()?, self.room(self.me)?);
        let origin = self
            .support(x)
            .or_else(|| Some((Close, self.neighbours(x, Close).next()?)));
        self.edges.cut(x, [On, Inside, Close]);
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
    }

    fn release(&mut self, x: Ix) {
        self.edges.remove(self.me, HoldsRh, x);
        self.edges.remove(self.me, HoldsLh, x);
    }

    fn rest(&mut self, seat: Ix, posture: State) {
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
