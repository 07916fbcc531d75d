//! The suites of each world, and the one place where worlds are registered.

pub mod bridge;
pub mod household;
pub mod transport;

use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::player::Baseline;
use super::suite::Suite;
use crate::text;
use crate::world::transport::Rules;

type Reader = fn(&Path, &str) -> Result<Box<dyn Suite>>;

/// The reader of each file `format`. A file with none of these is a suite of households.
const FORMATS: [(&str, Reader); 2] = [
    (transport::FORMAT, transport::read),
    (bridge::FORMAT, bridge::read),
];

/// The players that some world brings along.
pub(super) const BASELINES: [&Baseline; 2] = [&transport::RHP, &transport::GREEDY];

/// The flags that only some world reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct WorldSettings {
    #[command(flatten)]
    #[serde(flatten)]
    pub transport: Rules,
}

impl WorldSettings {
    pub fn validate(&self) -> Result<()> {
        self.transport.validate()
    }
}

/// Whether [`load`] takes this for the name of a built-in suite, whatever files there are.
pub fn is_built_in(name: &str) -> bool {
    name == transport::BUILT_IN || household::BUILT_IN.iter().any(|(own, _)| *own == name)
}

/// Loads a built-in suite or a suite file, whose houses may be in `scenes`. That of a bridge starts its command.
pub fn load(name_or_path: &str, scenes: Option<&Path>) -> Result<Box<dyn Suite>> {
    if name_or_path == transport::BUILT_IN {
        return Ok(Box::new(transport::TransportSuite::built_in()?));
    }
    let built_in = [household::BUILT_IN.as_slice(), &[(transport::BUILT_IN, "")]].concat();
    let text = text::built_in_or_file("suite", name_or_path, &built_in)?;
    read(name_or_path, &text, scenes)
        .with_context(|| format!("cannot use the suite {name_or_path}"))
}

fn read(name_or_path: &str, text: &str, scenes: Option<&Path>) -> Result<Box<dyn Suite>> {
    let path = Path::new(name_or_path);
    let Some(format) = format(path, text)? else {
        let suite = household::HouseholdSuite::parse(name_or_path, text, scenes)?;
        return Ok(Box::new(suite));
    };
    text::check_format(&format, &FORMATS.map(|(name, _)| name))?;
    let known = FORMATS.iter().find(|(name, _)| *name == format);
    let (_, read) = known.context("its format has no reader")?;
    let suite = read(path, text)?;
    suite.catalog().check_ids()?;
    Ok(suite)
}

/// The file's format, if that is one of this program's own.
fn format(path: &Path, text: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Head {
        format: Option<String>,
    }
    let Head { format } = parse(path, text)?;
    Ok(format.filter(|format| format.starts_with("tree-planner-")))
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    if text::is_json(path, text) {
        return Ok(serde_json::from_str(text)?);
    }
    text::from_toml(text)
}

/// A file's name without its folder and extension.
fn stem(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let stem = path.file_stem().unwrap_or(path.as_os_str());
    stem.to_string_lossy().into_owned()
}
