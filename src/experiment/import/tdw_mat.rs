//! TDW-MAT's episodes (Zhang et al., ICLR 2024) from a CoELA checkout, on the grids of the `magnebot` package.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::{Imported, files};
use crate::experiment::suites::transport::{EntryFile, SuiteFile, TransportSuite};
use crate::text::{create_json, read_json};
use crate::world::Split;
use crate::world::transport::{CELL_SIZE, Floor, Item, Point, Room};

/// What only the Unity scenes hold.
struct Plan {
    digit: char,
    origin: Point,
    /// The first and last column and row of each room.
    rooms: &'static [[f64; 4]],
    /// Under each layout of the furniture.
    beds: [Point; 3],
}

#[rustfmt::skip]
const PLANS: [Plan; 4] = [
    Plan {
        digit: '1', origin: [-13.584211, -5.587161], beds: [[-12.248, 1.658], [11.834, -2.662], [6.58, -4.314]],
        rooms: &[[23., 13., 33., 21.], [23., 1., 35., 11.], [1., 13., 9., 21.], [11., 13., 21., 21.],
                 [46., 1., 53.97, 11.], [37., 1., 45., 11.]],
    },
    Plan {
        digit: '2', origin: [-10.753644, -4.425421], beds: [[-8.32, -3.1], [0.366, -4.12], [-1.52, -2.5]],
        rooms: &[[9., 13., 15., 18.], [1., 1., 7., 18.], [25., 13., 35., 18.], [17., 13., 23., 18.],
                 [30., 1., 40., 7.], [8., 9., 32., 11.], [37., 10., 40.9, 18.], [17., 0.5, 28., 7.]],
    },
    Plan {
        digit: '4', origin: [-8.261558, -5.204401], beds: [[-6.13, -3.907], [5.75, -3.51], [5.934, 4.402]],
        rooms: &[[1., 11., 8., 15.], [1., 17., 8., 21.], [24., 15., 30., 21.], [1., 1., 8., 9.],
                 [20., 1., 30., 6.], [10., 1., 19., 6.], [24., 8., 30., 13.]],
    },
    Plan {
        digit: '5', origin: [-11.080202, -5.761043], beds: [[-4.249, 3.343], [1.676, 2.36], [9.14, -1.16]],
        rooms: &[[1., 1., 10., 11.], [12., 13., 22., 21.], [24., 1., 35., 11.], [12., 1., 23., 11.],
                 [36., 1., 43., 11.], [24., 13., 35., 21.]],
    },
];

#[derive(Deserialize)]
struct Episode {
    scene: String,
    layout: String,
    task: String,
}

#[derive(Clone, Copy, Deserialize)]
struct Position {
    x: f64,
    z: f64,
}

#[derive(Deserialize)]
#[serde(tag = "$type", rename_all = "snake_case")]
enum Command {
    AddObject {
        name: String,
        id: u32,
        position: Position,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "0")]
    start: Position,
}

#[derive(Deserialize)]
struct Roles {
    target: Vec<String>,
    container: Vec<String>,
}

#[derive(Deserialize)]
struct Tasks {
    food: Roles,
    stuff: Roles,
}

/// Writes the train and test episodes as one suite. `magnebot` is that package's folder or its `.tar.gz`.
pub fn tdw_mat(coela: &Path, magnebot: &Path, out: &Path) -> Result<Imported> {
    super::refuse_existing(out)?;
    let unpacked = tempfile::tempdir()?;
    if magnebot.is_file() {
        let unpack = |file| tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(&unpacked);
        File::open(magnebot)
            .and_then(unpack)
            .with_context(|| format!("cannot unpack {}", magnebot.display()))?;
    }
    let maps = find(
        if magnebot.is_file() {
            unpacked.path()
        } else {
            magnebot
        },
        "occupancy_maps/1_0.npy",
    );
    let maps = maps
        .with_context(|| format!("{} is not the magnebot package", magnebot.display()))?
        .with_file_name("");
    let list = find(coela, "dataset_test/test_env.json");
    let dataset = list
        .with_context(|| format!("{} is not a CoELA checkout", coela.display()))?
        .with_file_name("..");
    let names: HashMap<String, String> = read_json(&dataset.join("name_map.json"))?;
    let room_types: HashMap<char, Vec<Vec<String>>> = read_json(&dataset.join("room_types.json"))?;

    let mut suite = SuiteFile::default();
    for split in [Split::Test, Split::Train] {
        let folder = dataset.join(format!("dataset_{split}"));
        let Tasks { food, stuff } = read_json(&folder.join("list.json"))?;
        let roles = HashMap::from([("food", food), ("stuff", stuff)]);
        for (
            number,
            Episode {
                scene,
                layout,
                task,
            },
        ) in read_json::<Vec<_>>(&folder.join("test_env.json"))?
            .into_iter()
            .enumerate()
        {
            let unknown = || {
                format!(
                    "episode {number} of the {split} split is not one of TDW-MAT's: {scene} {layout} {task}"
                )
            };
            let plan = PLANS
                .iter()
                .find(|plan| scene.starts_with(plan.digit))
                .with_context(unknown)?;
            let furniture = ['0', '1', '2']
                .iter()
                .position(|&digit| layout.starts_with(digit))
                .with_context(unknown)?;
            let kinds = room_types
                .get(&plan.digit)
                .and_then(|layouts| layouts.get(furniture))
                .with_context(unknown)?;
            let (house, roles) = (
                format!("{}_{furniture}", plan.digit),
                roles.get(task.as_str()).with_context(unknown)?,
            );
            suite.houses.insert(
                house.clone(),
                plan.floor(furniture, kinds, &maps.join(format!("{house}.npy")))?,
            );

            let commands: Vec<Command> = read_json(&folder.join(format!("{scene}_{layout}.json")))?;
            let Metadata { start } =
                read_json(&folder.join(format!("{scene}_{layout}_metadata.json")))?;
            let [targets, containers] = [&roles.target, &roles.container].map(|models| {
                let item = |command: &Command| match command {
                    Command::AddObject { name, id, position } if models.contains(name) => {
                        Some(Item {
                            id: *id,
                            name: names.get(name).unwrap_or(name).clone(),
                            position: [position.x, position.z],
                        })
                    }
                    _ => None,
                };
                commands.iter().filter_map(item).collect()
            });
            let (id, start) = (format!("{split}-{number:02}-{task}"), [start.x, start.z]);
            suite.entries.push(EntryFile {
                id,
                split: Some(split),
                group: Some(task),
                house,
                start,
                targets,
                containers,
            });
        }
    }
    let entries = TransportSuite::new(&suite, "tdw-mat".into())?
        .scenarios()
        .len();
    create_json(out, &suite)?;
    Ok(Imported {
        entries,
        unscored: Vec::new(),
        gold_fails: Vec::new(),
    })
}

fn find(folder: &Path, tail: &str) -> Result<PathBuf> {
    files(folder)?
        .into_iter()
        .find(|path| path.ends_with(tail))
        .with_context(|| format!("it has no {tail}"))
}

impl Plan {
    fn floor(&self, furniture: usize, kinds: &[String], map: &Path) -> Result<Floor> {
        let columns =
            candle_core::Tensor::read_npy(map).and_then(|cells| cells.t()?.to_vec2::<i32>());
        let rows = columns.with_context(|| format!("cannot read the map {}", map.display()))?;
        let cell = |mark: &i32| match mark {
            0 => '.',
            1 => 'o',
            _ => '#',
        };
        ensure!(
            kinds.len() == self.rooms.len(),
            "room_types.json does not fit floor plan {}",
            self.digit
        );
        let corner = |cell: &[f64], side: f64| {
            [0, 1].map(|axis| self.origin[axis] + CELL_SIZE * (cell[axis] + side))
        };
        let room = |(cells, kind): (&[f64; 4], &String)| Room {
            kind: (kind != "Porch").then(|| kind.clone()),
            min: corner(&cells[..2], -0.5),
            max: corner(&cells[2..], 0.5),
        };
        Ok(Floor {
            origin: self.origin,
            grid: rows
                .iter()
                .map(|row| row.iter().map(cell).join(""))
                .collect(),
            rooms: self.rooms.iter().zip(kinds).map(room).collect(),
            bed: self.beds[furniture],
        })
    }
}
