//! Suites of the transport world: their file format, and the built-in one.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::iproduct;
use serde::{Deserialize, Serialize};

use super::case::{Case, Cases, Scene};
use crate::text;
use crate::world::Split;
use crate::world::transport::{Floor, Item, Map, Point, Scenario, WORLD, generate, point};

pub const FORMAT: &str = "tree-planner-transport/1";
pub const BUILT_IN: &str = "transport";
/// Of each split of the built-in suite.
const HOUSES: usize = 12;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteFile {
    format: String,
    pub houses: BTreeMap<String, Floor>,
    pub entries: Vec<EntryFile>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EntryFile {
    pub id: String,
    pub split: Option<Split>,
    pub group: Option<String>,
    pub house: String,
    #[serde(deserialize_with = "point")]
    pub start: Point,
    pub targets: Vec<Item>,
    #[serde(default)]
    pub containers: Vec<Item>,
}

impl Default for SuiteFile {
    fn default() -> Self {
        Self {
            format: FORMAT.into(),
            houses: BTreeMap::new(),
            entries: Vec::new(),
        }
    }
}

impl SuiteFile {
    /// As in TDW-MAT, each house serves both tasks, and containers are plentiful in half and scarce in the others.
    pub fn built_in() -> Self {
        let mut file = Self::default();
        for (split, task, number) in iproduct!([Split::Test, Split::Train], 0..2, 0..HOUSES) {
            let house = format!("{split}-house-{number}");
            let made = generate(text::seed(&house), [5, 2][number % 2]);
            let (group, targets, containers) = made.tasks[task].clone();
            let (id, start) = (
                format!("{split}-{:02}-{group}", task * HOUSES + number),
                made.start,
            );
            file.houses.insert(house.clone(), made.floor);
            file.entries.push(EntryFile {
                id,
                split: Some(split),
                group: Some(group.into()),
                house,
                start,
                targets,
                containers,
            });
        }
        file
    }

    pub fn cases(&self, name: &str) -> Result<Cases> {
        let map = |(name, floor): (&String, &Floor)| {
            anyhow::Ok((
                name.clone(),
                Arc::new(Map::new(floor.clone()).with_context(|| format!("house {name}"))?),
            ))
        };
        let maps = self
            .houses
            .iter()
            .map(map)
            .collect::<Result<BTreeMap<_, _>>>()?;
        let case = |EntryFile {
                        id,
                        split,
                        group,
                        house,
                        start,
                        targets,
                        containers,
                    }: &EntryFile| {
            let advice = text::suggestion(house, maps.keys().map(String::as_str));
            let map = maps
                .get(house)
                .with_context(|| format!("there is no house \"{house}\"{advice}"));
            let scenario =
                map.and_then(|map| Scenario::new(map.clone(), *start, targets, containers));
            let scene = Scene::Transport(scenario.with_context(|| format!("entry {id}"))?);
            Ok(Case {
                id: id.clone(),
                task: id.clone(),
                house: house.clone(),
                group: group.clone(),
                split: *split,
                scene,
            })
        };
        Ok(Cases {
            name: name.into(),
            world: WORLD.into(),
            digest: text::digest(self),
            cases: self.entries.iter().map(case).collect::<Result<_>>()?,
            unscored: Vec::new(),
        })
    }
}
