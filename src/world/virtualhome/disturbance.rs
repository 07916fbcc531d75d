//! What the agent has moved or switched, for tasks that limit this.

use anyhow::{Result, ensure};

use super::{Fact, Graph, Ix, Phrase, Relation, Simulator, State};

impl Fact {
    /// The thing that the fact is about, which is the held one where it is about a hand.
    pub fn subject(self) -> u32 {
        match self {
            Self::Edge(_, Relation::HoldsLh | Relation::HoldsRh, id)
            | Self::Edge(id, ..)
            | Self::State(id, _) => id,
        }
    }
}

impl Simulator {
    /// The [changes](Self::changes) since `start`, and the loose things that now lie in another room.
    pub fn disturbances(&self, start: &Self) -> Vec<Fact> {
        let mut facts = self.changes(start);
        let is_loose = |x: Ix| self.support(x).is_none() && !self.holds(x);
        for x in self.all().filter(|&x| self.handled_in[x].is_some()) {
            if start.support(x).is_none()
                && is_loose(x)
                && let Some(room) = self.whereabouts(x)
                && start.whereabouts(x) != Some(room)
            {
                let [id, room] = [x, room].map(|x| self.things[x].id);
                facts.push(Fact::Edge(id, Relation::Inside, room));
            }
        }
        facts
    }

    /// The ids of what the character has with it, such as a cup on a tray in its hand.
    pub fn carried(&self) -> Vec<u32> {
        let load = self.load(self.me).into_iter();
        load.map(|x| self.things[x].id).collect()
    }

    /// The class of a node.
    pub fn class_of(&self, id: u32) -> &str {
        self.index(id).map_or("", |x| self.class(x))
    }

    /// Whether a change is only a part of getting about and looking: the agent's own posture, or a door or a
    /// container that is opened or closed. That an unplugged thing is off is likewise no change of its own.
    pub fn is_incidental(&self, change: Fact) -> bool {
        let Some(x) = self.index(change.subject()) else {
            return false;
        };
        match change {
            Fact::State(_, State::Open | State::Closed) => {
                !["window", "curtain", "curtains"].contains(&self.class(x))
            }
            Fact::State(_, State::Off) => self.needs_power(x) && self.is(x, State::PluggedOut),
            _ => x == self.me,
        }
    }
}

impl Phrase {
    /// Whether it is a class alone, with no place and no state.
    pub fn is_bare(&self) -> bool {
        self.place.is_none() && self.states.is_empty()
    }

    /// All the objects of the phrase's class that are at its place. There is at least one.
    pub fn things(&self, graph: &Graph) -> Result<Vec<u32>> {
        ensure!(
            self.states.is_empty(),
            "name things by their class and place, as in \"light in kitchen\", with no state"
        );
        graph.select(&self.class, None)?;
        let ids = self.objects(graph)?;
        ensure!(!ids.is_empty(), "no {} is at that place", self.class);
        Ok(ids)
    }
}
