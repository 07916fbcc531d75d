//! Households, simulated as in the graph simulator of VirtualHome 1.0.0 (Puig et al. 2018, Liao et al. 2019).
//!
//! A [`Graph`] is a house at rest. The [`Simulator`] acts on it by node id, under the graph's [`RuleSet`].
//! [`Household`] wraps that for planners, who get instance numbers, English and undoing in place of ids.

mod binding;
mod carrying;
mod classes;
mod disturbance;
mod edges;
mod effects;
mod fact;
mod fault;
mod furnish;
mod graph;
mod house;
mod household;
mod knowledge;
mod observe;
mod phrase;
mod rules;
mod script;
mod simulator;
mod undo;
mod unity;
mod walk;
mod wishes;

pub use classes::Classes;
pub use fact::Fact;
pub use graph::{CHARACTER, Edge, Graph, Node, Relation, RuleSet, Setup, State};
pub use house::{DEFAULT_HOUSE, house, house_names};
pub use household::Household;
pub use phrase::{Count, Phrase};
pub use rules::verbs;
pub use script::{Record, heading, parse_script, parse_steps};
pub use simulator::Simulator;

/// A node's position in the simulator. Nodes are sorted by id, so the lowest index is the lowest id.
type Ix = usize;
