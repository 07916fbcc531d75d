//! Suites, the running and scoring of their episodes, and the folders that keep the results.
//!
//! Only [`suites`] and [`import`] know of any particular world. The rest goes by the trait [`suite::Suite`].

pub mod arm;
pub mod diagnosis;
pub mod episode;
pub mod equipment;
pub mod evolve;
pub mod folder;
pub mod given;
pub mod import;
pub mod play;
pub mod player;
pub mod route;
pub mod runner;
pub mod suite;
pub mod suites;
pub mod sweep;
