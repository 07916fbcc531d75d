//! The record of where an agent went on a floor plan.

use serde::{Deserialize, Serialize};

/// `[x, z]` in metres.
pub type Point = [f64; 2];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub floor: FloorPlan,
    pub targets: Vec<Point>,
    pub containers: Vec<Point>,
    /// The time and the place of each move.
    pub visits: Vec<(u32, Point)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FloorPlan {
    /// The centre of the first cell.
    pub origin: Point,
    /// The side of a cell, in metres.
    #[serde(default = "unstated_cell_size")]
    pub cell_size: f64,
    /// Rows from the lowest z up: `#` is a wall, `o` furniture and `.` free.
    pub grid: Vec<String>,
    pub rooms: Vec<Area>,
    /// Where the targets are to go.
    pub bed: Point,
}

/// A room, by its corners.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub kind: Option<String>,
    pub min: Point,
    pub max: Point,
}

/// All records that state no size have this one.
fn unstated_cell_size() -> f64 {
    0.49
}
