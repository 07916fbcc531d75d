//! A native model of the ThreeDWorld transport task (TDW-MAT; Zhang et al., ICLR 2024) for one agent: find ten
//! targets and carry them to the bed before the frames run out. Its scores are not those of the Unity simulator.

mod body;
mod floor;
mod generate;
mod house;
mod scenario;
mod situation;
mod wording;

pub use body::{Body, Visit};
pub use floor::{CELL_SIZE, Cell, Floor, Map, Point, Room, distance, point};
pub use generate::generate;
pub use house::Transport;
pub use scenario::{Item, Rules, Scenario, Thing};
pub use situation::{Deed, Explored, Kind, Known, Place, Situation};
pub use wording::{BRIEFING, WORLD};
