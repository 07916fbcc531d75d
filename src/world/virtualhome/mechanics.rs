//! What the action table says must come before an action. Only what the agent sees of itself and of the action's
//! objects is consulted, and nothing is tried out.

use super::effects::Effect;
use super::fault::Fault;
use super::observe::View;
use super::rules::Rule;
use super::{Fact, Ix, Relation, Simulator, State};
use crate::world::Action;

/// [`Need`](crate::world::Need), in nodes.
pub(super) enum Step {
    Met,
    Ready,
    Never(Fault),
    First(Effect, Vec<Operand>),
}

pub(super) enum Operand {
    /// The action's own object at this position, which may be out of sight.
    Own(usize),
    Seen(Ix),
    /// Any object of this class, which the list of the house names.
    Any(String),
}

/// `door` is a closed one that the agent has run into.
pub(super) fn next(house: &Simulator, view: &View, door: Option<Ix>, action: &Action) -> Step {
    let Ok(rule) = Rule::of(action) else {
        return Step::Never(Fault::Unsupported);
    };
    let mut preview = view.clone();
    // At a closed cupboard, the agent still knows of the cup that it has walked to.
    let at_hand = |object| {
        view.bound(object)
            .filter(|&x| house.knows(x) && house.near(x))
    };
    let seen: Vec<_> = action
        .args
        .iter()
        .map(|object| preview.find(object).or_else(|| at_hand(object)))
        .collect();
    let x = seen.first().copied().unwrap_or(Some(house.me));
    if x.is_some_and(|x| is_met(house, view, rule.effect, x, action)) {
        return Step::Met;
    }
    if rule.effect == Effect::Walk {
        return match door.filter(|&door| house.is(door, State::Closed)) {
            _ if house.seated() => Step::First(Effect::Stand, Vec::new()),
            Some(door)
                if !action
                    .args
                    .iter()
                    .any(|object| view.bound(object) == Some(door)) =>
            {
                on(Effect::Set(State::Open), door)
            }
            _ => Step::Ready,
        };
    }
    if rule.effect.finds() {
        return Step::Ready;
    }
    if let Some(fault) = x.and_then(|x| rule.rules_out(house, x)) {
        return Step::Never(fault);
    }
    if rule.needs_held() && !x.is_some_and(|x| house.holds(x)) {
        return Step::First(Effect::Grab, vec![Operand::Own(0)]);
    }
    let mut nodes = [house.me; 2];
    for (at, node) in seen.into_iter().enumerate() {
        match node {
            Some(node) if house.knows(node) => nodes[at] = node,
            Some(node) if house.finds_in_place(node) && house.near(node) => {
                return own(Effect::Find, at);
            }
            _ => return own(Effect::Walk, at),
        }
    }
    rule.check(house, nodes[0], nodes[1]).map_or_else(
        |fault| remedy(house, view, rule, fault, nodes),
        |_| Step::Ready,
    )
}

fn on(effect: Effect, x: Ix) -> Step {
    Step::First(effect, vec![Operand::Seen(x)])
}

fn own(effect: Effect, at: usize) -> Step {
    Step::First(effect, vec![Operand::Own(at)])
}

/// Whether what an effect is for already holds. Until a target is chosen, any of its class will do.
fn is_met(house: &Simulator, view: &View, effect: Effect, x: Ix, action: &Action) -> bool {
    match effect {
        Effect::Walk => house.room(house.me).is_ok_and(|room| room == x),
        Effect::Grab => house.holds(x),
        Effect::Turn => house.edges.has(house.me, Relation::Facing, x),
        Effect::Put(relation) => {
            house
                .neighbours(x, relation)
                .any(|support| match view.bound(&action.args[1]) {
                    Some(target) => support == target,
                    None => house.class(support) == action.args[1].class,
                })
        }
        Effect::Wear => house.edges.has(x, Relation::On, house.me),
        // What is clean can be washed again.
        Effect::Set(State::Clean) => false,
        Effect::Set(state) => house.is(x, state),
        Effect::Rest(posture) => house.is(house.me, posture) && house.seat == Some(x),
        _ => false,
    }
}

fn remedy(house: &Simulator, view: &View, rule: &Rule, fault: Fault, nodes: [Ix; 2]) -> Step {
    let at = |x: Ix| usize::from(x != nodes[0]);
    let closed_around = |x| {
        house
            .neighbours(x, Relation::Inside)
            .find(|&y| house.is(y, State::Closed) && view.sees(y))
    };
    // Cutting takes the knife and a free hand, so it is the bread that is put down.
    let is_needed = |held: &Ix| {
        if rule.name == "Cut" {
            house.class(*held).contains("knife")
        } else {
            nodes.contains(held)
        }
    };
    let spare = || house.held().filter(|held| !is_needed(held)).last();
    let knife = || {
        house
            .all()
            .map(|x| house.class(x))
            .filter(|class| class.contains("knife"))
            .min()
    };
    let step = match fault {
        Fault::Far(x) => Some(own(Effect::Walk, at(x))),
        Fault::NotOpen(x) => Some(own(Effect::Set(State::Open), at(x))),
        Fault::NotFaced(x) => Some(own(Effect::Turn, at(x))),
        Fault::Still(x, state, _) => Some(own(Effect::Set(state.opposite()), at(x))),
        Fault::ShutIn(x) => {
            closed_around(x).map(|container| on(Effect::Set(State::Open), container))
        }
        Fault::HandsFull => spare().map(|held| on(Effect::Drop, held)),
        Fault::NoKnife => {
            knife().map(|class| Step::First(Effect::Grab, vec![Operand::Any(class.into())]))
        }
        Fault::Already(_) => Some(Step::First(Effect::Stand, Vec::new())),
        _ => None,
    };
    step.unwrap_or(Step::Never(fault))
}

/// The effects that make `facts` true, with their nodes. The right hand is filled first, as it is by Grab.
pub(super) fn causes(house: &Simulator, facts: &[Fact]) -> Vec<(Effect, Vec<Ix>)> {
    let lying = facts
        .iter()
        .any(|fact| matches!(fact, Fact::State(_, State::Lying)));
    let cause = |&fact: &Fact| match fact {
        Fact::State(_, State::Sitting | State::Lying) => None,
        Fact::State(id, state) => Some((Effect::Set(state), vec![house.index(id)?])),
        Fact::Edge(from, relation, to) => {
            let (from, to) = (house.index(from)?, house.index(to)?);
            Some(match relation {
                Relation::On if to == house.me => (Effect::Wear, vec![from]),
                _ if from != house.me => (Effect::Put(relation), vec![from, to]),
                Relation::On => (
                    Effect::Rest(if lying { State::Lying } else { State::Sitting }),
                    vec![to],
                ),
                Relation::HoldsLh | Relation::HoldsRh => (Effect::Grab, vec![to]),
                Relation::Facing => (Effect::Turn, vec![to]),
                _ => (Effect::Walk, vec![to]),
            })
        }
    };
    let mut facts = facts.to_vec();
    facts.sort_by_key(|fact| matches!(fact, Fact::Edge(_, Relation::HoldsLh, _)));
    facts.iter().filter_map(cause).collect()
}
