//! A floor plan as a grid, and the routes and lines of sight on it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};

/// `[x, z]` in metres.
pub type Point = [f64; 2];

pub const CELL_SIZE: f64 = 0.49;
/// Fifteen times the largest of TDW-MAT's plans.
const MAX_CELLS: usize = 20_000;
const MAX_ROOMS: usize = 100;
const WALL: u8 = b'#';
const FURNITURE: u8 = b'o';
const FREE: u8 = b'.';
/// Furniture can be crossed, so that everything is within reach, but a route shuns it.
const FURNITURE_WEIGHT: u32 = 10;
/// Clockwise from +z, 45 degrees apart.
const DIRECTIONS: [(isize, isize); 8] = [
    (0, 1),
    (1, 1),
    (1, 0),
    (1, -1),
    (0, -1),
    (-1, -1),
    (-1, 0),
    (-1, 1),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Floor {
    /// The centre of the first cell.
    #[serde(deserialize_with = "point")]
    pub origin: Point,
    /// Rows from the lowest z up: `#` is a wall or outdoors, `o` furniture and `.` free.
    pub grid: Vec<String>,
    pub rooms: Vec<Room>,
    #[serde(deserialize_with = "point")]
    pub bed: Point,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Room {
    /// Such as `Kitchen`. A hallway has none, and cannot be gone to.
    pub kind: Option<String>,
    #[serde(deserialize_with = "point")]
    pub min: Point,
    #[serde(deserialize_with = "point")]
    pub max: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell(usize);

/// A floor that has been checked, with what is worked out once for all its episodes.
#[derive(Debug)]
pub struct Map {
    pub floor: Floor,
    width: usize,
    cells: Vec<u8>,
    /// For each goal, the weighted frames to it from every cell.
    fields: Vec<OnceLock<Vec<u32>>>,
}

/// An array alone would take the first two of TDW's three coordinates without a word.
pub fn point<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Point, D::Error> {
    let point = Point::try_from(Vec::deserialize(deserializer)?)
        .ok()
        .filter(|point| point.iter().all(|x| x.abs() < 1e6));
    point.ok_or_else(|| serde::de::Error::custom("a position is two numbers of metres, [x, z]"))
}

pub fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

impl Room {
    pub fn centre(&self) -> Point {
        [0, 1].map(|axis| self.min[axis].midpoint(self.max[axis]))
    }

    /// 0 inside.
    pub fn distance(&self, point: Point) -> f64 {
        distance(
            point,
            [0, 1].map(|axis| point[axis].max(self.min[axis]).min(self.max[axis])),
        )
    }
}

impl Map {
    pub fn new(floor: Floor) -> Result<Self> {
        let cells = floor.grid.concat().into_bytes();
        let width = floor
            .grid
            .iter()
            .map(String::len)
            .all_equal_value()
            .ok()
            .filter(|&width| width > 0);
        let width = width.context("the rows of its grid must be of one length")?;
        ensure!(
            cells.len() <= MAX_CELLS,
            "its grid has more than the limit of {MAX_CELLS} cells"
        );
        ensure!(
            floor.rooms.len() <= MAX_ROOMS,
            "it has more than the limit of {MAX_ROOMS} rooms"
        );
        ensure!(
            cells
                .iter()
                .all(|cell| [WALL, FURNITURE, FREE].contains(cell)),
            "its grid may only hold #, o and ."
        );
        ensure!(
            floor.rooms.iter().any(|room| room.kind.is_some()),
            "it has no room with a kind"
        );
        let is_box = |room: &Room| room.min[0] <= room.max[0] && room.min[1] <= room.max[1];
        ensure!(
            floor.rooms.iter().all(is_box),
            "a room's min must not be above its max"
        );
        Ok(Self {
            fields: cells.iter().map(|_| OnceLock::new()).collect(),
            floor,
            width,
            cells,
        })
    }

    /// Column and row.
    pub fn coordinates(&self, cell: Cell) -> [usize; 2] {
        [cell.0 % self.width, cell.0 / self.width]
    }

    pub fn centre(&self, cell: Cell) -> Point {
        let coordinates = self.coordinates(cell);
        [0, 1].map(|axis| self.floor.origin[axis] + CELL_SIZE * coordinates[axis] as f64)
    }

    /// The named room whose rectangle is nearest.
    pub fn room(&self, point: Point) -> usize {
        self.nearest(point, |room| room.kind.is_some())
    }

    /// The room or hallway that a cell is attached to. A doorway goes with the side of lower x or z.
    fn zone(&self, cell: Cell) -> usize {
        self.nearest(self.centre(cell).map(|x| x - 0.01), |_| true)
    }

    fn nearest(&self, point: Point, counts: fn(&Room) -> bool) -> usize {
        let rooms = self
            .floor
            .rooms
            .iter()
            .enumerate()
            .filter(|(_, room)| counts(room));
        rooms
            .min_by(|a, b| a.1.distance(point).total_cmp(&b.1.distance(point)))
            .map_or(0, |(index, _)| index)
    }

    /// The cells that can be entered.
    pub fn open_cells(&self) -> impl Iterator<Item = Cell> {
        (0..self.cells.len())
            .filter(|&cell| self.cells[cell] != WALL)
            .map(Cell)
    }

    pub fn is_free(&self, cell: Cell) -> bool {
        self.cells[cell.0] == FREE
    }

    /// The nearest cell in the point's own room: a free one, or one that can at least be entered.
    pub fn snap(&self, point: Point, free: bool) -> Option<Cell> {
        let room = self.room(point);
        let cells = self
            .open_cells()
            .filter(|&cell| !free || self.is_free(cell));
        let cells = cells
            .map(|cell| (distance(self.centre(cell), point), cell))
            .sorted_by(|a, b| a.0.total_cmp(&b.0));
        cells
            .map(|(_, cell)| cell)
            .find(|&cell| self.zone(cell) == room)
    }

    /// Whether no wall lies between two cells.
    pub fn is_clear(&self, from: Cell, to: Cell) -> bool {
        let [from, to] = [from, to].map(|cell| self.coordinates(cell).map(|x| x as f64));
        let samples = (4.0 * distance(from, to)).ceil();
        (1..samples as usize).all(|sample| {
            let at = |axis: usize| {
                (from[axis] + (to[axis] - from[axis]) * sample as f64 / samples + 0.5) as usize
            };
            self.cells[at(1) * self.width + at(0)] != WALL
        })
    }

    /// The steps from a cell: where each leads, its heading in units of 15 degrees, and its frames.
    fn steps(&self, from: Cell) -> impl Iterator<Item = (Cell, u8, u32)> {
        let [x, z] = self.coordinates(from);
        let open = move |dx, dz| {
            let cell = z.checked_add_signed(dz)? * self.width
                + x.checked_add_signed(dx).filter(|&x| x < self.width)?;
            (*self.cells.get(cell)? != WALL).then_some(Cell(cell))
        };
        (0..).zip(DIRECTIONS).filter_map(move |(index, (dx, dz))| {
            let to = open(dx, 0).and(open(0, dz)).and(open(dx, dz))?;
            Some((to, 3 * index, if index % 2 == 0 { 12 } else { 16 }))
        })
    }

    fn weight(&self, into: Cell) -> u32 {
        if self.is_free(into) {
            1
        } else {
            FURNITURE_WEIGHT
        }
    }

    fn field(&self, goal: Cell) -> &[u32] {
        self.fields[goal.0].get_or_init(|| {
            let (mut field, mut queue) = (
                vec![u32::MAX; self.cells.len()],
                BinaryHeap::from([Reverse((0, goal))]),
            );
            field[goal.0] = 0;
            while let Some(Reverse((cost, cell))) = queue.pop() {
                for (from, _, frames) in self.steps(cell) {
                    let cost = cost + frames * self.weight(cell);
                    if cost < field[from.0] {
                        field[from.0] = cost;
                        queue.push(Reverse((cost, from)));
                    }
                }
            }
            field
        })
    }

    pub fn connects(&self, from: Cell, goal: Cell) -> bool {
        self.field(goal)[from.0] != u32::MAX
    }

    /// The next step of the best route, and among equals that of the smaller turn. `None` at the goal.
    pub(super) fn next(&self, from: Cell, heading: u8, goal: Cell) -> Option<(Cell, u8, u32)> {
        let field = self.field(goal);
        let best = |&(to, _, frames): &(Cell, u8, u32)| {
            field[to.0].checked_add(frames * self.weight(to)) == Some(field[from.0])
        };
        self.steps(from)
            .filter(best)
            .min_by_key(|&(_, wanted, _)| turn(heading, wanted).abs())
    }

    /// The frames of walking and turning on the way to a cell.
    pub fn frames(&self, from: Cell, heading: u8, goal: Cell) -> u32 {
        let (mut at, mut total) = ((from, heading), 0);
        while let Some((to, wanted, frames)) = self.next(at.0, at.1, goal) {
            total += frames + TURN_FRAMES * u32::from(turn(at.1, wanted).unsigned_abs());
            at = (to, wanted);
        }
        total
    }
}

pub(super) const TURN_FRAMES: u32 = 2;

/// The shorter way from one heading to another, in units of 15 degrees; positive is to the right.
pub(super) fn turn(from: u8, to: u8) -> i8 {
    (to as i8 - from as i8 + 12).rem_euclid(24) - 12
}
