//! The rule-based hierarchical planner of the ThreeDWorld Transport Challenge (Gan et al., ICRA 2022). It drives
//! the primitives itself, and uses neither the menu nor the rooms' names.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::Event;
use crate::world::transport::{Body, Cell, Kind, distance};

/// With fewer frames left it takes what it has to the bed.
const LAST_DASH: u32 = 700;
/// With fewer frames left it no longer looks for a container.
const NO_CONTAINER: u32 = 1400;
/// The primitives after which it gives up a walk to a thing, and one to a place.
const PATIENCE: usize = 150;
const WANDER: usize = 80;

struct Rhp<'a, 'b> {
    body: &'a mut Body<'b>,
    random: ChaCha8Rng,
    /// The cells in rooms that have not been in view.
    unmapped: Vec<Cell>,
}

/// Plays an episode to its end. Each aim is one step on record.
pub fn rhp(body: &mut Body, seed: u64, listener: &mut dyn FnMut(Event)) {
    let map = body.map();
    let is_indoors = |cell: &Cell| {
        map.floor
            .rooms
            .iter()
            .any(|room| room.distance(map.centre(*cell)) == 0.0)
    };
    let unmapped = map.open_cells().filter(is_indoors).collect();
    let mut rhp = Rhp {
        body,
        random: ChaCha8Rng::seed_from_u64(seed),
        unmapped,
    };
    rhp.map();
    while !rhp.body.is_over() {
        let sought = rhp.sought();
        let known: Vec<_> = rhp.body.known(sought).collect();
        let mut record = |action: String| {
            listener(Event::Step {
                action,
                error: None,
                undo: false,
                observation: None,
            })
        };
        let aim = known
            .choose(&mut rhp.random)
            .map(|&thing| (sought, thing))
            .or_else(|| {
                record("[Wander]".into());
                rhp.wander(sought)
            });
        if let Some((kind, thing)) = aim {
            record(if kind == Kind::Bed {
                "[Deliver]".into()
            } else {
                format!("[Grasp] <{}> (1)", kind.word())
            });
            rhp.fetch(kind, thing);
        }
    }
}

impl Rhp<'_, '_> {
    fn left(&self) -> u32 {
        self.body.rules.frames.saturating_sub(self.body.clock())
    }

    fn sought(&self) -> Kind {
        let (targets, boxed) = (
            self.body.holds(Kind::Target),
            self.body.holds(Kind::Container) > 0,
        );
        let is_full = if boxed {
            self.body.packed() == 3
        } else {
            targets == 2
        };
        if is_full
            || (boxed || targets > 0) && (self.left() < LAST_DASH || self.body.has_taken_all())
        {
            Kind::Bed
        } else if !boxed && self.left() > NO_CONTAINER {
            Kind::Container
        } else {
            Kind::Target
        }
    }

    fn map(&mut self) {
        let sees = self.body.sees(0.0..=5.0);
        self.unmapped.retain(|&cell| !sees(cell));
    }

    fn fetch(&mut self, kind: Kind, thing: usize) {
        for _ in 0..PATIENCE {
            if self.body.is_over() {
                return;
            }
            if !self.body.approach(thing) {
                if kind == Kind::Bed {
                    return self.body.drop_all();
                }
                self.body.grasp(thing);
                if self.body.holds(Kind::Container) > 0 {
                    self.body.put_in();
                }
                return;
            }
            self.map();
        }
    }

    /// Walks towards an unmapped place, until it first sees something to go for.
    fn wander(&mut self, sought: Kind) -> Option<(Kind, usize)> {
        let (map, start) = (self.body.map(), self.body.clock());
        let anywhere = || map.open_cells().filter(|&cell| map.is_free(cell)).collect();
        let places = if self.unmapped.is_empty() {
            anywhere()
        } else {
            self.unmapped.clone()
        };
        let &place = places.choose(&mut self.random)?;
        let containers = self.body.known(Kind::Container).count();
        for _ in 0..WANDER {
            let is_near = self.body.clock() > start
                && distance(self.body.position(), map.centre(place)) < 2.0;
            if self.body.is_over() || is_near {
                break;
            }
            // Even a place that it stands on or cannot reach takes time, so that the episode ends.
            if !self.body.head_for(place) {
                self.body.turn(-1);
            }
            self.map();
            let is_early = self.left() > NO_CONTAINER;
            let wants_container =
                is_early && sought != Kind::Bed && self.body.holds(Kind::Container) == 0;
            if let Some(container) = self
                .body
                .known(Kind::Container)
                .nth(containers)
                .filter(|_| wants_container)
            {
                return Some((Kind::Container, container));
            }
            let kind = if sought == Kind::Container && !is_early {
                Kind::Target
            } else {
                sought
            };
            if let Some(&thing) = self
                .body
                .known(kind)
                .collect::<Vec<_>>()
                .choose(&mut self.random)
            {
                return Some((kind, thing));
            }
        }
        None
    }
}
