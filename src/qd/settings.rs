//! The settings of stall recovery. Each is a flag, a key of experiment files and a field of run folders.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Archive, Elite};
use crate::planner::Rollback;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Stall recovery")]
#[group(id = "recovery")]
pub struct Settings {
    /// Give any method a policy of the archive, and switch on a stall, as `qd` does
    #[arg(long)]
    pub recover: bool,
    /// Which elite takes over at a stall
    #[arg(long, value_enum, default_value_t = DEFAULT.switch)]
    pub switch: Switch,
    /// What a switch does to the world; no frames are refunded
    #[arg(long, value_name = "MODE", value_enum, default_value_t = DEFAULT.rollback)]
    pub rollback: Rollback,
    /// Which of the archive's policies to use
    #[arg(long, value_enum, default_value_t = DEFAULT.policies)]
    pub policies: Policies,
    /// Leave out elites below this share of the best one's quality
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT.quality_floor)]
    pub quality_floor: f64,
    /// Steps with no progress after which an outside policy has stalled
    #[arg(long, value_name = "K", default_value_t = DEFAULT.driver_stall)]
    pub driver_stall: usize,
    /// The most decisions before it gets control back
    #[arg(long, value_name = "K", default_value_t = DEFAULT.takeover)]
    pub takeover: usize,
}

const DEFAULT: Settings = Settings {
    recover: false,
    switch: Switch::Farthest,
    rollback: Rollback::InPlace,
    policies: Policies::Elites,
    quality_floor: 0.0,
    driver_stall: 24,
    takeover: 3,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Switch {
    /// The untried one that is farthest in behaviour
    Farthest,
    /// The best untried one
    Quality,
    /// Any untried one
    Random,
    /// The first policy stays
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Policies {
    Elites,
    /// The best template before evolution, alone
    BestSeed,
}

impl Default for Settings {
    fn default() -> Self {
        DEFAULT
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let floor = self.quality_floor;
        ensure!(
            (0.0..=1.0).contains(&floor),
            "the quality floor must be from 0 to 1, not {floor}"
        );
        ensure!(
            self.driver_stall > 0 && self.takeover > 0,
            "driver_stall and takeover must be at least 1"
        );
        Ok(())
    }

    /// The policies that an episode may follow.
    pub fn repertoire(&self, archive: &Archive) -> Result<Vec<Elite>> {
        if self.policies == Policies::BestSeed {
            return Ok(vec![
                archive
                    .best_seed
                    .clone()
                    .context("the archive records no best seed")?,
            ]);
        }
        let floor = self.quality_floor * archive.statistics().best_quality;
        Ok(archive
            .elites()
            .iter()
            .filter(|elite| elite.quality >= floor)
            .cloned()
            .collect())
    }
}
