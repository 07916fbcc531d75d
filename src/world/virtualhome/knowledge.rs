//! What the agent knows of a house, in the terms of `domain.toml`.
//!
//! Only the agent changes a house, so what it last saw of a thing is still true. Its knowledge is therefore the present
//! facts about the things that it has seen, and nothing of any other.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;

use super::classes::{Classes, Property};
use super::fault::Fault;
use super::rules::Rule;
use super::{Household, Ix, Relation, Simulator, State};
use crate::domain::{Acquaintance, Domain, Fact, Knowledge, Lookout, Thing, ThingId};
use crate::world::{Action, Described, Object};

static DOMAIN: LazyLock<Arc<Domain>> = LazyLock::new(|| {
    let domain =
        toml::from_str(include_str!("domain.toml")).expect("the household domain is valid");
    Arc::new(Domain {
        kinds: Classes::built_in_names(),
        ..domain
    })
});

type Test = fn(&Simulator, Ix) -> bool;

/// What a thing allows, whatever its state.
const TRAITS: [(&str, Test); 26] = [
    ("room", |house, x| house.things[x].is_room),
    ("door", |house, x| house.class(x) == "door"),
    ("portable", |house, x| suits("Grab", house, x)),
    ("movable", |house, x| suits("Move", house, x)),
    ("wearable", |house, x| suits("PutOn", house, x)),
    ("sittable", |house, x| suits("Sit", house, x)),
    ("lieable", |house, x| suits("Lie", house, x)),
    ("pourable", |house, x| suits("Pour", house, x)),
    ("cuttable", |house, x| suits("Cut", house, x)),
    ("drinkable", |house, x| suits("Drink", house, x)),
    ("readable", |house, x| suits("Read", house, x)),
    ("lookable", |house, x| suits("Watch", house, x)),
    ("typable", |house, x| suits("Type", house, x)),
    ("person", |house, x| suits("Greet", house, x)),
    ("squeezable", |house, x| suits("Squeeze", house, x)),
    ("eatable", |house, x| house.has(x, Property::Eatable)),
    ("knife", |house, x| house.class(x).contains("knife")),
    ("lidded", |house, x| house.has(x, Property::CanOpen)),
    ("recipient", |house, x| takes_second("Pour", house, x)),
    ("openable", is_openable),
    ("switchable", |house, x| {
        suits("SwitchOn", house, x) && has_either(State::On, house, x)
    }),
    ("pluggable", |house, x| {
        suits("PlugIn", house, x) && has_either(State::PluggedIn, house, x)
    }),
    ("needs_power", Simulator::needs_power),
    ("container", is_container),
    ("shelf", is_shelf),
    ("table", is_table),
];

/// What can be seen of a thing.
const CONDITIONS: [(&str, Test); 12] = [
    ("open", |house, x| house.is(x, State::Open)),
    ("running", |house, x| house.is(x, State::On)),
    ("unplugged", |house, x| house.is(x, State::PluggedOut)),
    ("dirty", |house, x| house.is(x, State::Dirty)),
    ("holding", Simulator::holds),
    ("facing", |house, x| {
        house.edges.has(house.me, Relation::Facing, x)
    }),
    ("worn", |house, x| {
        house.edges.has(x, Relation::On, house.me)
    }),
    ("sitting", |house, x| rests(State::Sitting, house, x)),
    ("lying", |house, x| rests(State::Lying, house, x)),
    ("full_seat", |house, x| is_full("Sit", house, x)),
    ("full_bed", |house, x| is_full("Lie", house, x)),
    ("walled_in", |house, x| {
        house.shut_in(x) && !house.portable(x)
    }),
];

fn suits(verb: &str, house: &Simulator, x: Ix) -> bool {
    Rule::named(verb).is_some_and(|rule| rule.suits(house, x))
}

fn takes_second(verb: &str, house: &Simulator, x: Ix) -> bool {
    Rule::named(verb).is_some_and(|rule| rule.takes_second(house, x))
}

/// Some graphs give a thing a switch or a lid but no state for it, and then no verb can work it.
fn has_either(state: State, house: &Simulator, x: Ix) -> bool {
    house.is(x, state) || house.is(x, state.opposite())
}

fn is_openable(house: &Simulator, x: Ix) -> bool {
    suits("Open", house, x) && has_either(State::Open, house, x)
}

/// A mere surface holds nothing in it, nor does a portable thing with no lid and no hollow.
fn is_container(house: &Simulator, x: Ix) -> bool {
    let is_hollow = house.has(x, Property::CanOpen) || house.has(x, Property::Recipient);
    let is_solid = house.has(x, Property::Surfaces) || house.portable(x);
    takes_second("PutIn", house, x) && (is_hollow || !is_solid)
}

fn is_shelf(house: &Simulator, x: Ix) -> bool {
    let has_surface = house.has(x, Property::Surfaces) || house.has(x, Property::Recipient);
    has_surface && !house.things[x].is_room && !is_container(house, x)
}

/// Furniture that is there only to have things set down on it.
pub(super) fn is_table(house: &Simulator, x: Ix) -> bool {
    use Property::*;
    let other_uses = [
        Grabbable, Sittable, Lieable, Recipient, CanOpen, HasSwitch, HasPlug,
    ];
    let has_other_use = other_uses.iter().any(|&property| house.has(x, property));
    house.has(x, Surfaces)
        && !has_other_use
        && !house.things[x].is_room
        && house.class(x) != "floor"
}

fn rests(posture: State, house: &Simulator, x: Ix) -> bool {
    house.seat == Some(x) && house.is(house.me, posture)
}

fn is_full(verb: &str, house: &Simulator, x: Ix) -> bool {
    let fault = Rule::named(verb).and_then(|rule| rule.rules_out(house, x));
    house.seat != Some(x) && matches!(fault, Some(Fault::Crowded(_)))
}

/// The nodes that the agent knows of. They are numbered as it meets them, so a number tells nothing of a node's id.
#[derive(Clone, Debug)]
pub(super) struct Acquaintances {
    /// One supposed thing for each class of object. The nodes are numbered after them.
    supposed: Arc<Knowledge>,
    nodes: Vec<Ix>,
    things: Vec<Option<ThingId>>,
    /// The rooms that the agent has been in, and the containers that it has seen open.
    searched: Vec<bool>,
}

impl Acquaintances {
    pub fn new(house: &Simulator) -> Self {
        let objects = house
            .all()
            .filter(|&x| x != house.me && !house.things[x].is_room);
        let mut supposed = Knowledge::default();
        for (class, nodes) in objects
            .into_group_map_by(|&x| house.class(x))
            .into_iter()
            .sorted()
        {
            let id = ThingId(supposed.things.len());
            supposed.facts.insert(Fact::new("leads_into", &[id, id]));
            supposed.things.push(Thing {
                kind: class.into(),
                acquaintance: Acquaintance::Supposed,
                can_hide: nodes.iter().any(|&x| house.portable(x)),
            });
            supposed
                .facts
                .extend(nodes.iter().flat_map(|&x| facts(&TRAITS, house, x, id)));
        }
        let count = house.things.len();
        Self {
            supposed: Arc::new(supposed),
            nodes: Vec::new(),
            things: vec![None; count],
            searched: vec![false; count],
        }
    }

    /// Takes in what the agent sees from where it stands.
    pub fn look_around(&mut self, house: &Simulator, sees: impl Fn(Ix) -> bool) {
        let in_sight = house.all().filter(|&x| x != house.me && sees(x));
        for x in in_sight.sorted_by_key(|&x| house.class(x)) {
            self.meet(x);
            self.searched[x] |= if house.things[x].is_room {
                house.room(house.me).ok() == Some(x)
            } else {
                !house.is(x, State::Closed)
            };
        }
    }

    pub fn meet(&mut self, x: Ix) -> ThingId {
        *self.things[x].get_or_insert_with(|| {
            self.nodes.push(x);
            ThingId(self.supposed.things.len() + self.nodes.len() - 1)
        })
    }

    fn node(&self, thing: ThingId) -> Option<Ix> {
        let position = thing.0.checked_sub(self.supposed.things.len())?;
        self.nodes.get(position).copied()
    }
}

fn facts(tests: &[(&str, Test)], house: &Simulator, x: Ix, id: ThingId) -> Vec<Fact> {
    let passed = tests.iter().filter(|(_, test)| test(house, x));
    passed
        .map(|(predicate, _)| Fact::new(predicate, &[id]))
        .collect()
}

impl Household {
    /// The facts that join a node to others, as the predicate and the other node.
    fn relations(&self, x: Ix) -> Vec<(&'static str, Ix)> {
        let house = &self.house;
        let mut relations = Vec::new();
        for support in house
            .neighbours(x, Relation::On)
            .filter(|_| !house.holds(x))
        {
            relations.extend([("on", support), ("within", support)]);
            if is_shelf(house, support) {
                relations.push(("in", support));
            }
        }
        for container in house.containers(x) {
            relations.extend(["in", "inside", "within"].map(|predicate| (predicate, container)));
            if house.portable(x) && has_either(State::Open, house, container) {
                relations.push(("enclosed", container));
            }
        }
        if let Some(room) = house.whereabouts(x).filter(|_| !house.holds(x)) {
            relations.extend([("in", room), ("within", room)]);
        }
        relations.extend(
            house
                .neighbours(x, Relation::Close)
                .map(|other| ("beside", other)),
        );
        relations.extend(house.door_in_the_way(x).map(|door| ("behind", door)));
        relations.retain(|&(_, other)| other != x);
        relations
    }

    fn describe(&self, x: Ix, id: ThingId, knowledge: &mut Knowledge) {
        let house = &self.house;
        let known = &self.acquaintances;
        let is_room = house.things[x].is_room;
        let is_around = house.is_here(x);
        let own = [
            ("found", house.knows(x)),
            ("around", is_around),
            ("near", if is_room { is_around } else { house.near(x) }),
            ("unvisited", is_room && !known.searched[x]),
        ];
        let own = own.iter().filter(|(_, holds)| *holds);
        knowledge
            .facts
            .extend(own.map(|(predicate, _)| Fact::new(predicate, &[id])));
        knowledge.facts.extend(facts(&TRAITS, house, x, id));

        knowledge.facts.extend(facts(&CONDITIONS, house, x, id));
        let relate =
            |(predicate, other): (_, Ix)| Some(Fact::new(predicate, &[id, known.things[other]?]));
        knowledge
            .facts
            .extend(self.relations(x).into_iter().filter_map(relate));

        // To walk to a thing is to enter its room. A door has two, so it stands for itself.
        let room = house.whereabouts(x).filter(|_| house.class(x) != "door");
        let place = room.and_then(|room| known.things[room]).unwrap_or(id);
        knowledge
            .facts
            .insert(Fact::new("leads_into", &[id, place]));

        let is_hiding_place = is_room || is_container(house, x) && is_openable(house, x);
        if is_hiding_place && !known.searched[x] {
            knowledge.lookouts.push(Lookout {
                place: id,
                goal: Fact::new(if is_room { "around" } else { "open" }, &[id]).into(),
                is_container: !is_room,
                is_in_use: house.is(x, State::On),
            });
        }
    }
}

impl Described for Household {
    fn domain(&self) -> Arc<Domain> {
        DOMAIN.clone()
    }

    fn knowledge(&self) -> Knowledge {
        let house = &self.house;
        let here = house.room(house.me).ok();
        let mut knowledge = Knowledge::clone(&self.acquaintances.supposed);
        for &x in &self.acquaintances.nodes {
            let id = ThingId(knowledge.things.len());
            let is_in_sight = house.whereabouts(x) == here;
            knowledge.things.push(Thing {
                kind: house.class(x).into(),
                acquaintance: if is_in_sight {
                    Acquaintance::InSight
                } else {
                    Acquaintance::Remembered
                },
                can_hide: house.portable(x),
            });
            self.describe(x, id, &mut knowledge);
        }
        if !house.seated() {
            knowledge.facts.insert(Fact::new("standing", &[]));
        }
        if house.free_hand().is_ok() {
            knowledge.facts.insert(Fact::new("free_hand", &[]));
        }
        knowledge
    }

    fn action(&mut self, verb: &str, things: &[ThingId]) -> Option<Action> {
        let name = |&thing: &ThingId| {
            let x = self.acquaintances.node(thing)?;
            Some(self.bindings.adopt(x, &self.house))
        };
        Some(Action {
            verb: verb.into(),
            args: things.iter().map(name).collect::<Option<_>>()?,
        })
    }

    fn thing(&self, object: &Object) -> Option<ThingId> {
        self.acquaintances.things[self.bindings.node(object)?]
    }
}
