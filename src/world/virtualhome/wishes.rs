//! A task's goals in a form that a planner can be shown, for the labelled mode that does so.

use super::effects::Effect;
use super::knowledge::is_table;
use super::rules::Rule;
use super::{Fact, Household, Ix, Relation, Simulator, State};
use crate::world::Action;

impl Household {
    /// The actions that make `facts` true. It gives the goals away, and their objects become known with their places.
    pub fn wishes(&mut self, facts: &[Fact]) -> Vec<Action> {
        let mut actions = Vec::new();
        for (effect, nodes) in causes(&self.house, facts) {
            nodes.iter().for_each(|&x| self.reveal(x));
            let args = nodes.iter().map(|&x| self.bindings.name(x, &self.house));
            actions.extend(Rule::causing(effect).map(|rule| Action {
                verb: rule.name.into(),
                args: args.collect(),
            }));
        }
        actions
    }

    fn reveal(&mut self, x: Ix) {
        for node in self.house.containers(x).chain([x]) {
            self.seen.insert(node);
            self.acquaintances.meet(node);
        }
    }
}

/// The effects that make `facts` true, with their nodes, in an order that spoils none.
fn causes(house: &Simulator, facts: &[Fact]) -> Vec<(Effect, Vec<Ix>)> {
    let is_lying = |fact: &Fact| matches!(fact, Fact::State(_, State::Lying));
    let posture = if facts.iter().any(is_lying) {
        State::Lying
    } else {
        State::Sitting
    };
    let cause = |&fact: &Fact| match fact {
        Fact::State(_, State::Sitting | State::Lying) => None,
        Fact::State(id, state) => Some((Effect::Set(state), vec![house.index(id)?])),
        Fact::Edge(from, relation, to) => {
            let from = house.index(from)?;
            let to = house.index(to)?;
            Some(match relation {
                Relation::On if to == house.me => (Effect::Wear, vec![from]),
                Relation::Inside if from != house.me && house.things[to].is_room => {
                    (Effect::Put(Relation::On), vec![from, place_in(house, to)?])
                }
                _ if from != house.me => (Effect::Put(relation), vec![from, to]),
                Relation::On => (Effect::Rest(posture), vec![to]),
                Relation::HoldsLh | Relation::HoldsRh => (Effect::Grab, vec![to]),
                Relation::Facing => (Effect::Turn, vec![to]),
                _ => (Effect::Walk, vec![to]),
            })
        }
    };
    // Grab fills the right hand first.
    let mut facts = facts.to_vec();
    facts.sort_by_key(|fact| matches!(fact, Fact::Edge(_, Relation::HoldsLh, _)));
    let mut causes: Vec<_> = facts.iter().filter_map(cause).collect();
    causes.sort_by_key(|(effect, _)| match effect {
        Effect::Set(State::Clean) => 0,
        Effect::Put(_) | Effect::Wear => 1,
        Effect::Set(State::On | State::Off) => 3,
        Effect::Set(State::PluggedOut) => 4,
        Effect::Set(_) => 2,
        Effect::Grab => 5,
        Effect::Walk => 6,
        Effect::Rest(_) => 7,
        _ => 8,
    });
    causes
}

/// Where to set a thing down in a room: on a table, or else on any furniture.
fn place_in(house: &Simulator, room: Ix) -> Option<Ix> {
    let contents = house.edges.sources(Relation::Inside, room).iter();
    let furniture = contents.filter(|&x| x != house.me && !house.portable(x));
    furniture.min_by_key(|&x| !is_table(house, x))
}
