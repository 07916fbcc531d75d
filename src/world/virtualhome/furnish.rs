//! Changing a graph as a phrase says.

use anyhow::{Context, Result, bail, ensure};

use super::{
    Classes, Count, Edge, Graph, Node, Phrase, Relation, State,
    classes::{Properties, Property},
    graph::{CHARACTER, check_size},
};

impl Graph {
    /// Makes a task's `given` phrases true, in order. Each takes objects that already fit, then moves others that no
    /// earlier phrase took, and only then adds new ones, so that it suits a house whatever that already holds.
    pub fn arranged(&self, phrases: &[String], classes: &Classes) -> Result<Self> {
        let (mut graph, mut taken) = (self.clone(), Vec::new());
        for text in phrases {
            let arrange = |phrase| graph.arrange(&phrase, classes, &mut taken);
            Phrase::parse(text)
                .and_then(arrange)
                .with_context(|| format!("given \"{text}\""))?;
        }
        Ok(graph.tidied())
    }

    fn arrange(&mut self, phrase: &Phrase, classes: &Classes, taken: &mut Vec<u32>) -> Result<()> {
        let mut ids = phrase.objects(self)?;
        if let Count::Some(count) = phrase.count {
            if phrase.place.is_some() {
                ids.retain(|id| !taken.contains(id));
            }
            // In ["cup on table", "cup is dirty"], both phrases mean the same cup.
            ids.sort_by_key(|id| !taken.contains(id));
            ids.truncate(count);
            while ids.len() < count {
                let class = &phrase.class;
                let Some(place) = &phrase.place else {
                    bail!(
                        "the house has too few of class {class}; say where to add one, as in \"{class} on table\""
                    );
                };
                let support = self.select(&place.class, place.room.as_deref())?[0];
                let free = |id: &u32| {
                    *id != support && !taken.contains(id) && !ids.contains(id) && self.can_move(*id)
                };
                let spare = self.ids_of(class).find(free);
                let id = spare.map_or_else(|| self.create(class, classes), Ok)?;
                self.place(id, place.relation, support)?;
                ids.push(id);
            }
            taken.extend(&ids);
        } else {
            self.select(&phrase.class, None)?;
        }
        ids.into_iter()
            .try_for_each(|id| self.set_states(id, &phrase.states))
    }

    /// Adds an object, so far nowhere. A class that the table lacks is copied from an object in the house.
    pub(super) fn create(&mut self, class: &str, classes: &Classes) -> Result<u32> {
        ensure!(
            class != CHARACTER,
            "a house has one character, whose room is given by `start`"
        );
        check_size(self.nodes.len() + 1)?;
        let id = self
            .nodes
            .iter()
            .map(|node| node.id)
            .max()
            .unwrap_or(0)
            .checked_add(1)
            .context("no node id is left")?;
        let twin = self
            .nodes
            .iter()
            .find(|node| node.class_name == class && !node.is_room());
        let node = classes
            .make(class, id)
            .or_else(|error| twin.map(|twin| Node { id, ..twin.clone() }).ok_or(error))?;
        self.nodes.push(node);
        Ok(id)
    }

    /// Moves an object to a support, and so into the support's room.
    pub(super) fn place(&mut self, id: u32, relation: Relation, support: u32) -> Result<()> {
        let around = self
            .edges
            .iter()
            .filter(|edge| edge.from_id == support && edge.relation_type == Relation::Inside);
        let mut places = std::iter::once(support).chain(around.map(|edge| edge.to_id));
        let room = places
            .find(|&id| self.node(id).is_some_and(Node::is_room))
            .context("that place is in no room")?;
        let carried = |edge: &Edge| match edge.relation_type {
            Relation::HoldsLh | Relation::HoldsRh => edge.from_id == id,
            Relation::On => edge.to_id == id,
            _ => false,
        };
        self.edges
            .retain(|edge| edge.from_id != id && edge.to_id != id || carried(edge));
        self.edges.push((id, Relation::Inside, room).into());
        if support != room {
            self.edges.push((id, relation, support).into());
        }
        if support != room && relation != Relation::Facing {
            self.edges.extend(
                [
                    (id, Relation::Close, support),
                    (support, Relation::Close, id),
                ]
                .map(Edge::from),
            );
        }
        Ok(())
    }

    pub(super) fn set_states(&mut self, id: u32, new: &[State]) -> Result<()> {
        let states = self.states_mut(id)?;
        states.retain(|state| !new.contains(&state.opposite()));
        states.extend(new);
        Ok(())
    }

    /// The character can, and so can a portable thing with nothing on or in it.
    fn can_move(&self, id: u32) -> bool {
        let loaded = |edge: &Edge| {
            edge.to_id == id && matches!(edge.relation_type, Relation::On | Relation::Inside)
        };
        let portable = |node: &Node| {
            Properties::of(&node.properties).has(Property::Grabbable) || node.class_name == "water"
        };
        self.node(id).is_some_and(|node| {
            node.class_name == CHARACTER || portable(node) && !self.edges.iter().any(loaded)
        })
    }
}
