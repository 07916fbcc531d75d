//! The archive: the best template of each niche, and the file that keeps it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Policy;
use crate::lm::Tokens;
use crate::text;

const FORMAT: &str = "tree-planner-archive/1";
const BUILT_IN: [(&str, &str); 2] = [
    ("transport", include_str!("../../archives/transport.json")),
    ("household", include_str!("../../archives/household.json")),
];

/// Niches along each descriptor.
pub const GRID: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    format: String,
    /// The kind of world that its policies are for.
    pub world: String,
    pub origin: Origin,
    /// The best template before any variation.
    pub best_seed: Option<Elite>,
    /// In the order of their niches.
    elites: Vec<Elite>,
}

/// How an archive was made. Any model can act on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The model that wrote and played the templates.
    pub model: String,
    pub suite: String,
    pub episodes: Vec<String>,
    /// The task and the house of each episode, by which it is known in a suite that has been edited or renamed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<(String, String)>,
    /// The SHA-256 of each program that took part in the search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds: Vec<String>,
    pub settings: Value,
    pub tokens: Tokens,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Elite {
    /// Its number in the search.
    pub template: usize,
    /// Interaction intensity and goal-directedness.
    pub descriptor: [f64; 2],
    pub quality: f64,
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    New,
    Improved,
    Rejected,
}

#[derive(Debug, Serialize)]
pub struct Statistics {
    pub elites: usize,
    /// The share of the niches that have one.
    pub coverage: f64,
    pub best_quality: f64,
    pub mean_quality: f64,
    pub qd_score: f64,
    pub best_seed_quality: Option<f64>,
    pub tokens: Tokens,
}

impl Elite {
    pub fn niche(&self) -> [usize; 2] {
        self.descriptor
            .map(|value| ((value * GRID as f64) as usize).min(GRID - 1))
    }

    /// From 0 to 1 (equation 16).
    pub fn distance(&self, descriptor: [f64; 2]) -> f64 {
        (self.descriptor[0] - descriptor[0]).hypot(self.descriptor[1] - descriptor[1])
            / std::f64::consts::SQRT_2
    }
}

impl Archive {
    /// The name of its file in a folder that `evolve` wrote.
    pub const FILE: &str = "archive.json";

    pub fn new(world: &str) -> Self {
        Self {
            format: FORMAT.into(),
            world: world.into(),
            origin: Origin::default(),
            best_seed: None,
            elites: Vec::new(),
        }
    }

    /// The archive of a file or of a folder that `evolve` wrote. With no path, the one that is built in for the world.
    pub fn load(path: Option<&Path>, world: &str) -> Result<Self> {
        let Some(path) = path else {
            let built_in = BUILT_IN.iter().find(|(name, _)| *name == world);
            let advice = || {
                format!(
                    "no archive is built in for {world}; make one with `evolve` and give --archive"
                )
            };
            return Self::parse(built_in.with_context(advice)?.1, world);
        };
        let file = if path.is_dir() {
            path.join(Self::FILE)
        } else {
            path.into()
        };
        let is_there = !path.is_dir() || file.exists();
        ensure!(
            is_there,
            "{} has no {}; if `evolve` was stopped, run it again",
            path.display(),
            Self::FILE
        );
        Self::parse(&text::read(&file)?, world)
            .with_context(|| format!("cannot use the archive {}", file.display()))
    }

    fn parse(text: &str, world: &str) -> Result<Self> {
        text::check_format(
            &text::plain(&serde_json::from_str::<Value>(text)?["format"]),
            &[FORMAT],
        )?;
        let mut archive: Self = serde_json::from_str(text)?;
        ensure!(
            archive.world == world,
            "its policies are for the world \"{}\", not \"{world}\"",
            archive.world
        );
        ensure!(!archive.elites.is_empty(), "it has no elites");
        let in_range = archive
            .elites
            .iter()
            .flat_map(|elite| elite.descriptor)
            .all(|value| (0.0..=1.0).contains(&value));
        ensure!(in_range, "a descriptor must be from 0 to 1");
        let shared = archive
            .elites
            .iter()
            .map(Elite::niche)
            .duplicates()
            .collect_vec();
        ensure!(
            shared.is_empty(),
            "two elites share the niche {:?}",
            shared[0]
        );
        archive.elites.sort_by_key(Elite::niche);
        Ok(archive)
    }

    pub fn elites(&self) -> &[Elite] {
        &self.elites
    }

    /// Equation 13.
    pub fn add(&mut self, elite: Elite) -> Added {
        match self
            .elites
            .binary_search_by_key(&elite.niche(), Elite::niche)
        {
            Err(place) => {
                self.elites.insert(place, elite);
                Added::New
            }
            Ok(place) if elite.quality > self.elites[place].quality => {
                self.elites[place] = elite;
                Added::Improved
            }
            Ok(_) => Added::Rejected,
        }
    }

    /// The elites and the best seed, whose quality may be measured again.
    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Elite> {
        self.elites.iter_mut().chain(&mut self.best_seed)
    }

    pub fn statistics(&self) -> Statistics {
        let (elites, qualities) = (
            self.elites.len(),
            self.elites.iter().map(|elite| elite.quality),
        );
        let qd_score: f64 = qualities.clone().sum();
        Statistics {
            elites,
            coverage: elites as f64 / (GRID * GRID) as f64,
            best_quality: qualities.fold(0.0, f64::max),
            mean_quality: qd_score / elites as f64,
            qd_score,
            best_seed_quality: self.best_seed.as_ref().map(|seed| seed.quality),
            tokens: self.origin.tokens,
        }
    }
}
