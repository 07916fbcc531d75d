//! Where everything is at the start of an episode, and the rules that it is played by.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Cell, Kind, Map, Point, distance, point};

const MAX_ITEMS: usize = 200;
/// The grid is coarse, so a thing may lie in a wall, but no farther than these metres from the floor.
const STRAY: f64 = 1.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    pub id: u32,
    pub name: String,
    #[serde(deserialize_with = "point")]
    pub position: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Transport")]
pub struct Rules {
    /// The frames of an episode
    #[arg(long, value_name = "N", default_value_t = Self::default().frames)]
    pub frames: u32,
    /// The most targets that can be carried with a container: three in it and one in the hand, or just the three
    #[arg(long, value_name = "3|4", default_value_t = Self::default().load)]
    pub load: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            frames: 2000,
            load: 4,
        }
    }
}

impl Rules {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            (1..=100_000).contains(&self.frames),
            "the frames must be from 1 to 100000, not {}",
            self.frames
        );
        ensure!(
            (3..=4).contains(&self.load),
            "the load must be 3 or 4, not {}",
            self.load
        );
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub map: Arc<Map>,
    pub start: Cell,
    /// The targets, the containers and last the bed.
    pub things: Vec<Thing>,
    /// For each named room: its index, and the cell at its centre.
    pub(super) rooms: Vec<(usize, Cell)>,
}

#[derive(Clone, Debug)]
pub struct Thing {
    pub item: Item,
    pub kind: Kind,
    pub cell: Cell,
    pub room: usize,
}

impl Scenario {
    pub fn new(map: Arc<Map>, start: Point, targets: &[Item], containers: &[Item]) -> Result<Self> {
        ensure!(!targets.is_empty(), "it has no targets");
        ensure!(
            targets.len() + containers.len() <= MAX_ITEMS,
            "it has more than the limit of {MAX_ITEMS} things"
        );
        let places = targets
            .iter()
            .chain(containers)
            .map(|item| (item.name.as_str(), item.position));
        for (name, point) in places.chain([("start", start), ("bed", map.floor.bed)]) {
            let is_inside = map
                .open_cells()
                .any(|cell| distance(map.centre(cell), point) < STRAY);
            ensure!(is_inside, "the {name} at {point:?} lies outside the house");
        }
        let start = map
            .snap(start, true)
            .context("the room of its start has no free cell")?;
        let reach = |name: &str, point: Point, free: bool| {
            let cell = map
                .snap(point, free)
                .filter(|&cell| map.connects(cell, start));
            cell.with_context(|| {
                format!("the {name} at {point:?} cannot be reached from the start")
            })
        };
        let bed = [Item {
            id: 0,
            name: "bed".into(),
            position: map.floor.bed,
        }];
        let items = [
            (Kind::Target, targets),
            (Kind::Container, containers),
            (Kind::Bed, &bed),
        ];
        let things = items
            .into_iter()
            .flat_map(|(kind, items)| items.iter().map(move |item| (kind, item.clone())));
        let things = things.map(|(kind, item)| {
            Ok(Thing {
                kind,
                cell: reach(&item.name, item.position, false)?,
                room: map.room(item.position),
                item,
            })
        });
        let things = things.collect::<Result<Vec<_>>>()?;
        let twice = things
            .iter()
            .map(|thing| thing.item.id)
            .duplicates()
            .join(", ");
        ensure!(
            twice.is_empty(),
            "each thing needs an id of its own above 0, but {twice} is taken"
        );
        let rooms = map.floor.rooms.iter().enumerate();
        let rooms =
            rooms.filter_map(|(index, room)| Some((index, room.kind.as_ref()?, room.centre())));
        let rooms = rooms.map(|(index, kind, centre)| {
            ensure!(
                map.room(centre) == index,
                "the centre of the {kind} lies in another room"
            );
            Ok((index, reach(kind, centre, true)?))
        });
        Ok(Self {
            rooms: rooms.collect::<Result<_>>()?,
            map,
            start,
            things,
        })
    }

    pub fn bed(&self) -> usize {
        self.things.len() - 1
    }

    pub fn targets(&self) -> impl Iterator<Item = &Thing> {
        self.things
            .iter()
            .filter(|thing| thing.kind == Kind::Target)
    }
}
