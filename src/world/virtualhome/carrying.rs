//! Things that rest on and in other things, and so move with them.

use super::{Ix, Relation::*, Simulator};

impl Simulator {
    /// The room that `x` is really in. Under VirtualHome's rules, its own edge may name an earlier one.
    pub(super) fn whereabouts(&self, x: Ix) -> Option<Ix> {
        let below = |&y: &Ix| {
            if self.holds(y) {
                return Some(self.me);
            }
            let (_, support) = self.support(y)?;
            self.portable(y).then_some(support)
        };
        let base = self.chain(x, below).last()?;
        let handled_in = self.handled_in[base].filter(|_| !self.is_everyday);
        handled_in.or(self.room(base).ok())
    }

    /// What `x` is inside. Under everyday rules, an apple on a plate is also inside whatever the plate is.
    pub(super) fn containers(&self, x: Ix) -> impl Iterator<Item = Ix> {
        let below = |&y: &Ix| {
            let (_, support) = self.is_everyday.then(|| self.support(y))??;
            self.portable(support).then_some(support)
        };
        self.chain(x, below)
            .flat_map(|y| self.neighbours(y, Inside))
    }

    /// Some graphs have things that lie on each other, so a chain needs a bound.
    fn chain(&self, x: Ix, next: impl FnMut(&Ix) -> Option<Ix>) -> impl Iterator<Item = Ix> {
        std::iter::successors(Some(x), next).take(self.things.len())
    }

    /// `x`, and all that goes where it goes under everyday rules.
    pub(super) fn load(&self, x: Ix) -> Vec<Ix> {
        let mut load = vec![x];
        if x == self.me {
            load.extend(self.held());
            load.extend(self.body_parts.iter());
        }
        let mut at = 0;
        while let Some(&support) = load.get(at) {
            for rider in self.riders(support) {
                if !load.contains(&rider) {
                    load.push(rider);
                }
            }
            at += 1;
        }
        load
    }

    /// The portable things that are directly on or in `x`.
    fn riders(&self, x: Ix) -> impl Iterator<Item = Ix> {
        let inside = self.edges.sources(Inside, x).iter();
        let inside = inside.filter(move |&y| !self.is_poured(y, x));
        let on = self.edges.sources(On, x).iter();
        on.chain(inside).filter(|&y| self.portable(y))
    }

    /// Whether only some of `x` is in the vessel, while its carton goes its own way.
    pub(super) fn is_poured(&self, x: Ix, vessel: Ix) -> bool {
        self.poured.contains(&(x, vessel))
    }

    /// Parts `x` and its load from all around them, and has them in `room`, within the character's reach.
    pub(super) fn carry(&mut self, x: Ix, room: Ix) {
        let load = self.load(x);
        for &y in &load {
            for (from, relation, to) in self.edges.around(y, [On, Inside, Close, Facing]) {
                let stays_together = load.contains(&from) && load.contains(&to);
                let is_poured = relation == Inside && self.is_poured(from, to);
                if !stays_together && !is_poured {
                    self.edges.remove(from, relation, to);
                }
            }
        }
        for y in load {
            self.edges.add(y, Inside, room);
            if y != self.me {
                self.edges.link(self.me, y);
            }
        }
    }

    /// Pours what a vessel holds into another, which leaves the vessel itself in the hand.
    pub(super) fn decant(&mut self, vessel: Ix, target: Ix) {
        let contents: Vec<_> = self.edges.sources(Inside, vessel).iter().collect();
        for x in contents {
            self.edges.remove(x, Inside, vessel);
            if self.is_poured(x, vessel) {
                self.poured.retain(|&portion| portion != (x, vessel));
                self.pour_some(x, target);
            } else {
                self.edges.clear(x, Close);
                self.edges.remove(vessel, Close, x);
                self.edges.add(x, Inside, target);
                self.edges.link(x, target);
            }
        }
    }

    pub(super) fn pour_some(&mut self, x: Ix, target: Ix) {
        if !self.edges.has(x, Inside, target) {
            self.edges.add(x, Inside, target);
            self.poured.push((x, target));
        }
    }
}
