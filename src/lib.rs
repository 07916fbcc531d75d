//! A task planner for embodied agents, with the language model inside the process.
//!
//! A [`Kit`] holds a model and plans in any [`Environment`](world::Environment):
//!
//! ```no_run
#![doc = include_str!("../examples/plan.rs")]
//! ```
//!
//! Imports point down this list, never up: [`report`], [`experiment`], [`Kit`], [`qd`], [`planner`], then [`world`]
//! and [`lm`], which know nothing of each other, and last [`domain`].

#![deny(unsafe_code)]

pub mod domain;
pub mod experiment;
mod kit;
pub mod lm;
pub mod planner;
pub mod qd;
pub mod report;
pub mod text;
pub mod world;

pub use kit::{Approach, Kit, Planned, Step};
