//! Plans that another tool made, to be scored without a model.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::suite::Catalog;
use crate::text;

/// Scripts by entry id.
#[derive(Debug, Default, Serialize)]
pub struct Plans(BTreeMap<String, Value>);

/// By hand, as a map would keep the last of two plans for one id without a word.
impl<'de> Visitor<'de> for Plans {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a plan for each id")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((id, plan)) = map.next_entry::<String, _>()? {
            if self.0.insert(id.clone(), plan).is_some() {
                return Err(de::Error::custom(format!(
                    "\"{id}\" has two plans; keep one"
                )));
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Plans {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl Plans {
    /// Loads a JSON object. An id that the suite lacks is refused, as its plan would go unscored.
    pub fn load(path: &Path, suite: &Catalog) -> Result<Self> {
        let plans: Self = text::read_json(path)?;
        let ids = || suite.cases.iter().map(|entry| entry.id.as_str());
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
        text::digest(self)
    }

    /// A case's plan, with one step a line.
    pub(super) fn text(&self, id: &str) -> Result<String> {
        match self.0.get(id).unwrap_or(&Value::Null) {
            Value::Null => bail!("no plan was given for it"),
            Value::Array(steps) => Ok(steps.iter().map(text::plain).join("\n")),
            whole => Ok(text::plain(whole)),
        }
    }
}
