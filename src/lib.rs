//! A task planner for embodied agents, with the language model inside the process.
//!
//! Imports point down this list, never up: [`report`], [`experiment`], [`planner`], then [`world`] and [`lm`],
//! which know nothing of each other.

#![deny(unsafe_code)]

pub mod experiment;
pub mod lm;
pub mod planner;
pub mod report;
pub mod text;
pub mod world;
