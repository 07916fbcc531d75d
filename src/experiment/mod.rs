//! Suites, the running and scoring of their episodes, and the folders that keep the results.

pub mod arm;
pub mod diagnosis;
pub mod episode;
pub mod folder;
pub mod given;
pub mod goal;
pub mod import;
pub mod play;
pub mod runner;
mod stage;
pub mod suite;
pub mod sweep;
