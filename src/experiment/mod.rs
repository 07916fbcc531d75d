//! Suites, the running and scoring of their episodes, and the folders that keep the results.

pub mod episode;
pub mod folder;
pub mod goal;
pub mod runner;
pub mod suite;
