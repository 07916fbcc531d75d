//! A suite of any world, as the runner sees it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::suite::{self, Suite, Unscored};
use super::transport;
use crate::text;
use crate::world::Split;
use crate::world::bridge::{self, Bridge, Link, Listed};
use crate::world::transport::Scenario;

pub const HOUSEHOLD: &str = "household";

pub struct Cases {
    pub name: String,
    /// The kind of world: `household`, `transport`, or what a bridge's child calls its own.
    pub world: String,
    /// SHA-256 of all that defines the cases.
    pub digest: String,
    pub cases: Vec<Case>,
    pub unscored: Vec<Unscored>,
}

pub struct Case {
    pub id: String,
    /// What a household's planner is told. Episodes of one task count as one in intervals.
    pub task: String,
    pub house: String,
    /// Such as TDW-MAT's `food` and `stuff`.
    pub group: Option<String>,
    /// `None` serves both for evaluation and for `evolve`.
    pub split: Option<Split>,
    pub scene: Scene,
}

pub enum Scene {
    Household(Box<suite::Entry>),
    Transport(Scenario),
    Bridge(Arc<Bridge>),
}

impl Scene {
    pub fn has_menu(&self) -> bool {
        !matches!(self, Self::Household(_))
    }
}

impl Cases {
    /// Loads a built-in suite or a suite file. That of a bridge starts its command.
    pub fn load(name_or_path: &str, scenes: Option<&Path>) -> Result<Self> {
        if name_or_path == transport::BUILT_IN {
            return transport::SuiteFile::built_in().cases(name_or_path);
        }
        let (path, name) = (Path::new(name_or_path), &suite::stem(name_or_path));
        let names = [suite::BUILT_IN.as_slice(), &[(transport::BUILT_IN, "")]].concat();
        let text = text::built_in_or_file("suite", name_or_path, &names)?;
        let known = [transport::FORMAT, bridge::PROTOCOL];
        let Some(format) = format(path, &text).filter(|format| format.starts_with("tree-planner-"))
        else {
            return Ok(Self::household(
                Suite::load(name_or_path, scenes)?,
                name_or_path == HOUSEHOLD,
            ));
        };
        let load = || {
            text::check_format(&format, &known)?;
            let cases = match format == bridge::PROTOCOL {
                true => bridged(path, &text, name)?,
                false => parse::<transport::SuiteFile>(path, &text)?.cases(name)?,
            };
            suite::check_ids(cases.cases.iter().map(|case| &case.id[..])).map(|()| cases)
        };
        load().with_context(|| format!("cannot use the suite {name_or_path}"))
    }

    fn household(suite: Suite, is_test: bool) -> Self {
        let case = |entry: suite::Entry| Case {
            id: entry.id.clone(),
            task: entry.task.clone(),
            house: entry.house.clone(),
            group: entry.group.clone(),
            split: entry.split.or(is_test.then_some(Split::Test)),
            scene: Scene::Household(entry.into()),
        };
        let (
            digest,
            Suite {
                name,
                entries,
                unscored,
            },
        ) = (suite.digest(), suite);
        Self {
            name,
            world: HOUSEHOLD.into(),
            digest,
            cases: entries.into_iter().map(case).collect(),
            unscored,
        }
    }

    pub fn of(&self, split: Split) -> impl Iterator<Item = &Case> {
        self.cases
            .iter()
            .filter(move |case| case.split.is_none_or(|own| own == split))
    }

    /// All cases of a suite have a scene of one kind.
    pub fn scene(&self) -> &Scene {
        &self.cases[0].scene
    }
}

fn parse<T: serde::de::DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    Ok(if text::is_json(path, text) {
        serde_json::from_str(text)?
    } else {
        toml::from_str(text)?
    })
}

fn format(path: &Path, text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Head {
        format: String,
    }
    // A file with a slip in it should still get the message of its own kind.
    let named = || {
        [transport::FORMAT, bridge::PROTOCOL]
            .into_iter()
            .find(|format| text.contains(format))
            .map(String::from)
    };
    parse::<Head>(path, text)
        .ok()
        .map(|head| head.format)
        .or_else(named)
}

fn bridged(path: &Path, text: &str, name: &str) -> Result<Cases> {
    let link: Link = parse(path, text)?;
    let bridge = Arc::new(Bridge::open(
        link,
        &std::path::absolute(path)?.with_file_name(""),
    )?);
    let case = |Listed {
                    id,
                    split,
                    group,
                    house,
                }: &Listed| Case {
        id: id.clone(),
        task: id.clone(),
        house: house.clone(),
        group: group.clone(),
        split: *split,
        scene: Scene::Bridge(bridge.clone()),
    };
    Ok(Cases {
        name: name.into(),
        world: bridge.hello.world.clone(),
        digest: bridge.digest()?,
        cases: bridge.hello.episodes.iter().map(case).collect(),
        unscored: Vec::new(),
    })
}
