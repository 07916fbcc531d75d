//! QD-Plan (Xu et al., ACM MM 2026): an archive of planning policies, its search, and recovery from stalls by
//! switching among them.

mod archive;
mod behaviour;
mod policy;
mod recovery;
mod search;
mod settings;
mod variation;

pub use archive::{Added, Archive, Elite, GRID, Origin, Statistics};
pub use behaviour::{Behaviour, Experience};
pub use policy::{Policy, seeds};
pub use recovery::Recovery;
pub use search::{Parameters, Search};
pub use settings::{Policies, Settings, Switch};
