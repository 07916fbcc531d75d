//! Plans that another tool made, to be scored without a model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::suite::Catalog;
use crate::planner::END;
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
            if self.0.insert(text::nfc(&id), plan).is_some() {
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
        let unscored = suite.unscored.iter().map(|entry| entry.id.as_str());
        let known: BTreeSet<_> = ids().chain(unscored).map(text::nfc).collect();
        if let Some(id) = plans.0.keys().find(|id| !known.contains(*id)) {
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
        match self.0.get(&text::nfc(id)).unwrap_or(&Value::Null) {
            Value::Null => bail!("no plan was given for it"),
            Value::Array(steps) => {
                let lines = steps.iter().filter_map(line).collect_vec();
                Ok(if lines.is_empty() {
                    END.into()
                } else {
                    lines.join("\n")
                })
            }
            whole => Ok(text::plain(whole)),
        }
    }
}

/// The line of a step, which may be an object from `plan --json` or an episode's `events`.
/// A step that failed there changed nothing, and has none.
fn line(step: &Value) -> Option<String> {
    let is_other_event = step.get("event").is_some_and(|event| event != "step");
    let has_failed = step["ok"] == false || step["ok"].is_null() && step["error"].is_string();
    let action = step.get("action").unwrap_or(step);
    (!is_other_event && !has_failed).then(|| text::plain(action))
}
