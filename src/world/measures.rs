//! What a world tells the runner of its episodes, and never a planner.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    #[default]
    Test,
    /// Also called `dev`
    #[serde(alias = "dev")]
    #[value(alias = "dev")]
    Train,
}

/// Each is taken when the episode ends, for whatever reason, in the worlds that have it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// The share of the targets that was delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport_rate: Option<f64>,
    /// The area under the curve of that share over time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub efficiency: Option<f64>,
    /// Success weighted by path length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spl: Option<f64>,
    /// Navigation error, in metres.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ne: Option<f64>,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Test { "test" } else { "train" })
    }
}
