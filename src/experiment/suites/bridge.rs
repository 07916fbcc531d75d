//! Suites whose world is in another process, which lists the episodes and scores them.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use super::{parse, stem, transport};
use crate::experiment::arm::Conditions;
use crate::experiment::episode::Score;
use crate::experiment::play::Play;
use crate::experiment::player::Player;
use crate::experiment::suite::{Capabilities, Case, Catalog, Scoring, Suite};
use crate::planner::Ending;
use crate::text;
use crate::world::Environment;
use crate::world::bridge::{Bridge, PROTOCOL};
use crate::world::transport::WORLD as TRANSPORT;

pub const FORMAT: &str = PROTOCOL;

struct BridgeSuite {
    catalog: Catalog,
    bridge: Bridge,
}

pub(super) fn read(path: &Path, text: &str) -> Result<Box<dyn Suite>> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let bridge = Bridge::open(parse(path, text)?, &folder)?;
    let cases = bridge.hello.episodes.iter().map(|listed| Case {
        id: listed.id.clone(),
        task: listed.id.clone(),
        house: listed.house.clone(),
        group: listed.group.clone(),
        split: listed.split,
    });
    let mut baselines = vec![Player::Random, Player::Driver];
    if bridge.hello.world == TRANSPORT {
        baselines.push(Player::Baseline(&transport::GREEDY));
    }
    let catalog = Catalog {
        name: stem(path),
        world: bridge.hello.world.clone(),
        digest: bridge.digest()?,
        cases: cases.collect(),
        unscored: Vec::new(),
        capabilities: Capabilities {
            menu: true,
            ..Capabilities::default()
        },
        scoring: Scoring::Measures,
        baselines,
    };
    Ok(Box::new(BridgeSuite { catalog, bridge }))
}

impl Suite for BridgeSuite {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn settings(&self, conditions: &Conditions) -> Result<Map<String, Value>> {
        let world = &self.catalog.world;
        let mut settings = Map::new();
        if world == TRANSPORT {
            settings = text::to_map(&conditions.world.transport)?;
        }
        settings.insert("world".into(), format!("{world} over the bridge").into());
        for (name, digest) in self.bridge.sources() {
            settings.insert(format!("file {name}"), digest.as_str().into());
        }
        Ok(settings)
    }

    fn about(&self) -> Map<String, Value> {
        Map::from_iter([("command".into(), self.bridge.link.command.clone().into())])
    }

    fn play(&self, index: usize, play: &mut Play) -> Result<()> {
        let id = &self.catalog.cases[index].id;
        let rules = play.arm.conditions.world.transport;
        let mut world = self.bridge.reset(id, play.task.seed, rules);
        play.restart_clock();
        let outcome = if world.is_over() {
            Ok(Ending::Finished)
        } else {
            transport::run_from_menu(play, &mut world)
        };
        let (reported, error) = world.finish();
        let share = reported.measures.transport_rate;
        let score = Score {
            sr: reported.success,
            sr_lenient: reported.success,
            gcr: share.unwrap_or(reported.success.into()),
        };
        play.end(error.map_or(outcome, Err), |ending| score.after(ending));
        play.episode.measures = reported.measures;
        Ok(())
    }
}
