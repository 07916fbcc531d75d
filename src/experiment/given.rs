//! Plans that another tool made, to be scored without a model.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::suite::{Script, Suite};
use crate::text;

/// Scripts by entry id.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plans(BTreeMap<String, Text>);

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a plan must be a text or a list of steps")]
enum Text {
    Whole(String),
    Steps(Vec<String>),
}

impl Plans {
    /// Loads a JSON object. An id that the suite lacks is refused, as its plan would go unscored.
    pub fn load(path: &Path, suite: &Suite) -> Result<Self> {
        let plans: Self = text::read_json(path)?;
        let ids = || suite.entries.iter().map(|entry| entry.id.as_str());
        if let Some(id) = plans.0.keys().find(|id| !ids().any(|known| known == *id)) {
            bail!(
                "{} has a plan for \"{id}\", which {} lacks{}",
                path.display(),
                suite.name,
                text::suggestion(id, ids())
            );
        }
        Ok(plans)
    }

    pub fn digest(&self) -> String {
        text::sha256(&serde_json::to_string(self).expect("plain data serialises"))
    }

    pub(super) fn script(&self, id: &str) -> Result<Script> {
        let text = match self.0.get(id).context("no plan was given for it")? {
            Text::Whole(text) => text.clone(),
            Text::Steps(steps) => steps.join("\n"),
        };
        Script::parse(&text, false).context("its plan cannot be read")
    }
}
