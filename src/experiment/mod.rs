//! Suites, the running and scoring of their episodes, and the folders that keep the results.

pub mod arm;
pub mod case;
mod conduct;
pub mod diagnosis;
pub mod episode;
pub mod equipment;
pub mod evolve;
pub mod folder;
pub mod given;
pub mod goal;
pub mod import;
mod play;
pub mod runner;
mod stage;
pub mod suite;
pub mod sweep;
mod transport;
