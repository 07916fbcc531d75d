//! Suites of the transport world: their file format, the built-in one, and their scoring.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::iproduct;
use serde::{Deserialize, Serialize};
use serde_json::{Map as JsonMap, Value};

use super::{parse, stem};
use crate::experiment::arm::Conditions;
use crate::experiment::episode::Score;
use crate::experiment::play::Play;
use crate::experiment::player::{Baseline, Player};
use crate::experiment::route::{Area, FloorPlan, Route};
use crate::experiment::suite::{Capabilities, Case, Catalog, Scoring, Suite};
use crate::planner::{Agent, Ending, Planner, Script, rhp};
use crate::text;
use crate::world::transport::{
    Body, CELL_SIZE, Floor, Item, Kind, Map, Point, Scenario, Transport, WORLD, generate, point,
};
use crate::world::{Environment, Measures, Split};

pub const FORMAT: &str = "tree-planner-transport/1";
pub const BUILT_IN: &str = "transport";
/// Of each split of the built-in suite.
const HOUSES: usize = 12;

pub(super) const RHP: Baseline = Baseline {
    name: "rhp",
    help: "The transport challenge's rule-based planner, with no model",
};
pub(super) const GREEDY: Baseline = Baseline {
    name: "greedy",
    help: "A transport script that takes what is nearest, with no model",
};

pub struct TransportSuite {
    catalog: Catalog,
    scenarios: Vec<Scenario>,
}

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
    fn built_in() -> Self {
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
}

pub(super) fn read(path: &Path, text: &str) -> Result<Box<dyn Suite>> {
    Ok(Box::new(TransportSuite::parse(path, text)?))
}

impl TransportSuite {
    pub fn built_in() -> Result<Self> {
        Self::new(&SuiteFile::built_in(), BUILT_IN.into())
    }

    /// Reads the text of a suite file, which is JSON or TOML.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::new(&parse(path, text)?, stem(path))
    }

    /// In the order of the catalog's cases.
    pub fn scenarios(&self) -> &[Scenario] {
        &self.scenarios
    }

    pub(crate) fn new(file: &SuiteFile, name: String) -> Result<Self> {
        let mut maps = BTreeMap::new();
        for (name, floor) in &file.houses {
            let map = Map::new(floor.clone()).with_context(|| format!("house {name}"))?;
            maps.insert(name.as_str(), Arc::new(map));
        }
        let mut scenarios = Vec::new();
        for entry in &file.entries {
            let scenario = entry.scenario(&maps);
            scenarios.push(scenario.with_context(|| format!("entry {}", entry.id))?);
        }
        let cases = file.entries.iter().map(|entry| Case {
            id: entry.id.clone(),
            task: entry.id.clone(),
            house: entry.house.clone(),
            group: entry.group.clone(),
            split: entry.split,
        });
        let catalog = Catalog {
            name,
            world: WORLD.into(),
            digest: text::digest(file),
            cases: cases.collect(),
            unscored: Vec::new(),
            capabilities: Capabilities {
                verbs: true,
                menu: true,
                domain: false,
                restore: true,
            },
            scoring: Scoring::Measures,
            baselines: vec![
                Player::Baseline(&RHP),
                Player::Baseline(&GREEDY),
                Player::Random,
            ],
        };
        Ok(Self { catalog, scenarios })
    }
}

impl EntryFile {
    fn scenario(&self, maps: &BTreeMap<&str, Arc<Map>>) -> Result<Scenario> {
        let house = self.house.as_str();
        let map = maps.get(house).with_context(|| {
            let advice = text::suggestion(house, maps.keys().copied());
            format!("there is no house \"{house}\"{advice}")
        })?;
        Scenario::new(map.clone(), self.start, &self.targets, &self.containers)
    }
}

impl Suite for TransportSuite {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn settings(&self, conditions: &Conditions) -> Result<JsonMap<String, Value>> {
        let mut settings = text::to_map(&conditions.world.transport)?;
        settings.insert("world".into(), "native simulator".into());
        Ok(settings)
    }

    fn play(&self, index: usize, play: &mut Play) -> Result<()> {
        let scenario = &self.scenarios[index];
        let mut world = Transport::new(scenario, play.arm.conditions.world.transport);
        play.task.name = "Carry the targets to the bed".into();
        let outcome = if play.arm.player == Player::Baseline(&RHP) {
            rhp(&mut world.body, play.task.seed, &mut |event| {
                play.record(event)
            });
            Ok(Ending::Finished)
        } else {
            run_from_menu(play, &mut world)
        };
        let rate = world.body.transport_rate();
        let score = Score {
            sr: rate == 1.0,
            sr_lenient: rate == 1.0,
            gcr: rate,
        };
        play.end(outcome, |ending| score.after(ending));
        play.episode.measures = Measures {
            transport_rate: Some(rate),
            efficiency: Some(world.body.efficiency()),
            ..Measures::default()
        };
        play.episode.route = Some(route(scenario, &world.body));
        Ok(())
    }
}

/// As [`Play::run`], but it also knows `greedy`, which needs only the menu and so can play over a bridge too.
pub(super) fn run_from_menu(play: &mut Play, world: &mut dyn Environment) -> Result<Ending> {
    if play.arm.player == Player::Baseline(&GREEDY) {
        return Script::Greedy.run(&mut Agent::new(world, &mut |event| play.record(event)));
    }
    play.run(world)
}

fn route(scenario: &Scenario, body: &Body) -> Route {
    let positions = |kind| {
        let things = scenario.things.iter().filter(|thing| thing.kind == kind);
        things.map(|thing| thing.item.position).collect()
    };
    let floor = &scenario.map.floor;
    let rooms = floor.rooms.iter().map(|room| Area {
        kind: room.kind.clone(),
        min: room.min,
        max: room.max,
    });
    Route {
        floor: FloorPlan {
            origin: floor.origin,
            cell_size: CELL_SIZE,
            grid: floor.grid.clone(),
            rooms: rooms.collect(),
            bed: floor.bed,
        },
        targets: positions(Kind::Target),
        containers: positions(Kind::Container),
        visits: body
            .route()
            .iter()
            .map(|visit| (visit.0, visit.1))
            .collect(),
    }
}
