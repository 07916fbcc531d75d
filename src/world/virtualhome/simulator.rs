//! The state of a house, and the questions that rules ask of it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Graph, Ix,
    Relation::{self, *},
    RuleSet, State,
    classes::{Properties, Property},
    edges::Edges,
    effects::Effect,
    fault::Fault,
    graph::{CHARACTER, check_size},
    rules::{Rule, need},
    walk::Door,
};
use crate::world::Action;

/// A house in motion. A clone is a full snapshot.
#[derive(Clone, Debug)]
pub struct Simulator {
    pub(super) things: Arc<[Thing]>,
    pub(super) doors: Arc<[Door]>,
    /// Whether every room can be reached from every other, with no door in the way.
    pub(super) is_open_plan: bool,
    /// Whether it follows [`RuleSet::Everyday`].
    pub(super) is_everyday: bool,
    pub(super) body_parts: Arc<[Ix]>,
    pub(super) me: Ix,
    pub(super) edges: Edges,
    pub(super) states: Vec<u16>,
    /// The names under which each node has been walked to or found.
    known: Vec<Vec<String>>,
    /// Where each held node was picked up.
    pub(super) origins: Vec<Option<(Relation, Ix)>>,
    /// The room in which each node was last picked up or let go.
    pub(super) handled_in: Vec<Option<Ix>>,
    /// The `INSIDE` edges that stand for a poured portion, and not for where the thing itself is.
    pub(super) poured: Vec<(Ix, Ix)>,
    /// What the character rests on. Under VirtualHome's rules the edges cannot tell, as standing up leaves its edge.
    pub(super) seat: Option<Ix>,
}

/// What never changes about a node.
#[derive(Debug)]
pub(super) struct Thing {
    pub id: u32,
    pub class: String,
    pub is_room: bool,
    /// Whether things may be put in it, once it is open.
    pub takes_in: bool,
    properties: Properties,
}

/// A step that succeeds may still complain.
pub(super) type Outcome = Result<Option<Fault>, Fault>;

impl Simulator {
    pub fn new(graph: &Graph) -> Result<Self> {
        let marks_containers = graph.marks_containers();
        let Graph { nodes, edges, .. } = graph.clone().tidied();
        let count = nodes.len();
        check_size(count)?;
        let characters: Vec<_> = (0..count)
            .filter(|&x| nodes[x].class_name == CHARACTER)
            .collect();
        let [me] = characters[..] else {
            bail!(
                "the house needs exactly one node of class \"{CHARACTER}\", and has {}",
                characters.len()
            );
        };
        let unwritable = |class: &str| class.is_empty() || class.contains(['<', '>']);
        if let Some(node) = nodes.iter().find(|node| unwritable(&node.class_name)) {
            bail!(
                "no plan can name the class \"{}\" of node {}; use letters and underscores",
                node.class_name,
                node.id
            );
        }
        let things = nodes.iter().map(|node| Thing {
            id: node.id,
            class: node.class_name.clone(),
            is_room: node.is_room(),
            takes_in: !marks_containers || node.is_marked_container(),
            properties: Properties::of(&node.properties),
        });
        let mut house = Self {
            things: things.collect(),
            doors: Arc::new([]),
            is_open_plan: graph.is_open_plan(),
            is_everyday: graph.rule_set() == RuleSet::Everyday,
            body_parts: Arc::new([]),
            me,
            edges: Edges::new(count),
            states: nodes
                .iter()
                .map(|node| node.states.iter().map(|state| state.bit()).sum())
                .collect(),
            known: vec![Vec::new(); count],
            origins: vec![None; count],
            handled_in: vec![None; count],
            poured: Vec::new(),
            seat: None,
        };
        for edge in edges {
            let (from, to) = (edge.from_id, edge.to_id);
            let end = |id| {
                house.index(id).with_context(|| {
                    format!("an edge joins nodes {from} and {to}, but there is no node {id}; add it or remove the edge")
                })
            };
            let (from, to) = (end(from)?, end(to)?);
            house.edges.add(from, edge.relation_type, to);
        }
        ensure!(
            house.room(me).is_ok(),
            "the character is in no room; give it an INSIDE edge to a node of category Rooms"
        );
        for x in 0..count {
            house.stop_if_unplugged(x);
        }
        house.doors = house.all().filter_map(|x| Door::at(&house, x)).collect();
        house.body_parts = house
            .all()
            .filter(|&x| house.has(x, Property::BodyPart))
            .collect();
        house.seat = house
            .edges
            .targets(me, On)
            .iter()
            .next()
            .filter(|_| house.seated());
        Ok(house)
    }

    /// Tries an action whose numbers are node ids, and tells whether it succeeded.
    pub fn step(&mut self, action: &Action) -> bool {
        let outcome = Rule::of(action).and_then(|rule| {
            let nodes = self.operands(rule, action, |at| self.index(action.args[at].number))?;
            self.act(rule, action, nodes)
        });
        outcome.is_ok()
    }

    /// The nodes that an action works on, given the node at each position. The character fills the spare places.
    pub(super) fn operands(
        &self,
        rule: &Rule,
        action: &Action,
        node: impl Fn(usize) -> Option<Ix>,
    ) -> Result<[Ix; 2], Fault> {
        let mut nodes = [self.me; 2];
        for (at, object) in action.args.iter().enumerate() {
            nodes[at] = node(at).ok_or(Fault::Absent(at))?;
            need(
                rule.effect.finds() || self.known[nodes[at]].contains(&object.class),
                Fault::Unknown(at),
            )?;
        }
        Ok(nodes)
    }

    /// Tries an action on its operands. A failed one changes nothing.
    pub(super) fn act(&mut self, rule: &Rule, action: &Action, [x, target]: [Ix; 2]) -> Outcome {
        let complaint = rule.check(self, x, target)?;
        rule.effect.apply(self, x, target)?;
        if rule.effect.finds() && !self.known[x].contains(&action.args[0].class) {
            self.known[x].push(action.args[0].class.clone());
        }
        Ok(complaint)
    }

    /// The ids of what the character sees, sorted.
    pub fn visible_ids(&self) -> Vec<u32> {
        self.things
            .iter()
            .zip(self.visible())
            .filter(|(_, seen)| *seen)
            .map(|(thing, _)| thing.id)
            .collect()
    }

    /// For each node, whether it is in the character's room and not shut in, or is held, or is a room.
    pub(super) fn visible(&self) -> Vec<bool> {
        let mut inside = vec![false; self.things.len()];
        let mut containers: Vec<_> = self.room(self.me).into_iter().collect();
        while let Some(container) = containers.pop() {
            let contents = self.edges.sources(Inside, container).iter();
            let contents = contents.filter(|&x| !self.is_poured(x, container));
            containers.extend(contents.filter(|&x| !std::mem::replace(&mut inside[x], true)));
        }
        // A closed thing that is inside itself is out of reach, but not out of sight.
        let hidden = |x| {
            self.containers(x)
                .any(|container| container != x && self.is(container, State::Closed))
        };
        self.all()
            .map(|x| inside[x] && !hidden(x) || self.things[x].is_room || self.holds(x))
            .collect()
    }

    pub(super) fn all(&self) -> std::ops::Range<Ix> {
        0..self.things.len()
    }

    pub(super) fn index(&self, id: u32) -> Option<Ix> {
        self.things.binary_search_by_key(&id, |thing| thing.id).ok()
    }

    pub(super) fn unused_id(&self) -> u32 {
        (0..)
            .find(|&id| self.index(id).is_none())
            .unwrap_or_default()
    }

    pub(super) fn class(&self, x: Ix) -> &str {
        &self.things[x].class
    }

    pub(super) fn has(&self, x: Ix, property: Property) -> bool {
        self.things[x].properties.has(property)
    }

    pub(super) fn is(&self, x: Ix, state: State) -> bool {
        self.states[x] & state.bit() != 0
    }

    /// Gives a node a state in place of its opposite.
    pub(super) fn set(&mut self, x: Ix, state: State) {
        self.states[x] = self.states[x] & !state.opposite().bit() | state.bit();
    }

    /// Whether it cannot stay on without its plug.
    pub(super) fn needs_power(&self, x: Ix) -> bool {
        self.is_everyday && self.has(x, Property::HasPlug)
    }

    pub(super) fn stop_if_unplugged(&mut self, x: Ix) {
        if self.needs_power(x) && self.is(x, State::PluggedOut) && self.is(x, State::On) {
            self.set(x, State::Off);
        }
    }

    /// Whether the node has been walked to or found under its own class.
    pub(super) fn knows(&self, x: Ix) -> bool {
        self.known[x].contains(&self.things[x].class)
    }

    pub(super) fn room(&self, x: Ix) -> Result<Ix, Fault> {
        let mut places = std::iter::once(x).chain(self.edges.targets(x, Inside).iter());
        places
            .find(|&place| self.things[place].is_room)
            .ok_or(Fault::Is(x, "is in no room"))
    }

    /// The nodes that `x` has an edge to, less the rooms and the vessels that it was poured into.
    pub(super) fn neighbours(&self, x: Ix, relation: Relation) -> impl Iterator<Item = Ix> {
        self.edges
            .targets(x, relation)
            .iter()
            .filter(|&y| !self.things[y].is_room)
            .filter(move |&y| relation != Inside || !self.is_poured(x, y))
    }

    /// What `x` is on or, failing that, in.
    pub(super) fn support(&self, x: Ix) -> Option<(Relation, Ix)> {
        [On, Inside]
            .into_iter()
            .find_map(|relation| Some((relation, self.neighbours(x, relation).next()?)))
    }

    /// Reach spans two hops and ignores walls.
    pub(super) fn near(&self, x: Ix) -> bool {
        let close = self.edges.targets(self.me, Close);
        self.edges.has(self.me, Close, x)
            || close.meets(self.edges.sources(Close, x))
            || close.meets(self.edges.targets(x, On))
    }

    pub(super) fn faces(&self, x: Ix) -> bool {
        self.edges.has(self.me, Facing, x)
            || self
                .edges
                .targets(self.me, Facing)
                .meets(self.edges.sources(Facing, x))
    }

    pub(super) fn holds(&self, x: Ix) -> bool {
        self.edges.has(self.me, HoldsRh, x) || self.edges.has(self.me, HoldsLh, x)
    }

    /// Right hand first.
    pub(super) fn held(&self) -> impl Iterator<Item = Ix> {
        self.edges
            .targets(self.me, HoldsRh)
            .iter()
            .chain(self.edges.targets(self.me, HoldsLh).iter())
    }

    pub(super) fn free_hand(&self) -> Result<Relation, Fault> {
        [HoldsRh, HoldsLh]
            .into_iter()
            .find(|&hand| self.edges.targets(self.me, hand).is_empty())
            .ok_or(Fault::HandsFull)
    }

    pub(super) fn portable(&self, x: Ix) -> bool {
        Effect::Grab.suits(self, x)
    }

    pub(super) fn shut_in(&self, x: Ix) -> bool {
        self.containers(x)
            .any(|container| self.is(container, State::Closed))
    }

    pub(super) fn posture(&self) -> Option<State> {
        [State::Sitting, State::Lying]
            .into_iter()
            .find(|&state| self.is(self.me, state))
    }

    pub(super) fn seated(&self) -> bool {
        self.posture().is_some()
    }
}
