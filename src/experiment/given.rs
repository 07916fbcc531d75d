//! Plans that another tool made, to be scored without a model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::suite::Catalog;
use crate::planner::{END, Ending, Event};
use crate::text;
use crate::world::without_remark;

/// How the notes start that open an episode's instructions, where it has several.
pub(super) const EARLIER_INSTRUCTION: &str = "Earlier instruction: ";
pub(super) const LAST_INSTRUCTION: &str = "Instruction: ";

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

    /// A case's plan for the instruction `at`, of those from 0 to `last`. A plan that is only for the last has none
    /// for the others.
    pub(super) fn part(&self, id: &str, at: usize, last: usize) -> Result<Option<Part>> {
        let items = match self.0.get(&text::nfc(id)).unwrap_or(&Value::Null) {
            Value::Null => bail!("no plan was given for it"),
            Value::Array(items) => items.as_slice(),
            whole => {
                let is_blank = text::plain(whole).trim().is_empty();
                ensure!(
                    !is_blank,
                    "its plan is blank; write {END} for a plan of no steps"
                );
                std::slice::from_ref(whole)
            }
        };
        if items.first().is_some_and(opens_instruction) {
            return recorded_part(items, at, last).map(Some);
        }
        let whole = Part::read(items)?;
        let scripts = whole.script.trim_end().split_terminator(END).collect_vec();
        ensure!(
            scripts.len() <= 1 || scripts.len() == last + 1,
            "its plan has {} parts between {END} lines, for {} instructions",
            scripts.len(),
            last + 1
        );
        if at == last {
            let script = scripts.last().copied().unwrap_or_default().into();
            return Ok(Some(Part { script, ..whole }));
        }
        Ok((scripts.len() > 1).then(|| Part {
            script: scripts[at].into(),
            ..Part::default()
        }))
    }
}

/// What a plan does and says for one instruction.
#[derive(Debug, Default)]
pub struct Part {
    /// One step a line.
    pub script: String,
    pub answers: Vec<String>,
    /// How the planner ended, if the plan says.
    pub ending: Option<Ending>,
}

impl Part {
    fn read(items: &[Value]) -> Result<Self> {
        let steps = text::unix_lines(&items.iter().filter_map(line).join("\n"));
        let mut part = Self {
            // A remark may mention `[End]`.
            script: steps.lines().map(without_remark).join("\n"),
            ..Self::default()
        };
        let is_said = |item: &&Value| item["event"] == "answered" || item["event"] == "ended";
        for item in items.iter().filter(is_said) {
            match Event::deserialize(item).context("its plan has a damaged event")? {
                Event::Answered { answer } => part.answers.push(answer),
                Event::Ended { ending } => {
                    part.ending = Some(ending.context("its record ends in an error")?);
                }
                _ => {}
            }
        }
        Ok(part)
    }
}

/// Of the events of an episode with several instructions, which stop at the first that went wrong.
fn recorded_part(events: &[Value], at: usize, last: usize) -> Result<Part> {
    let parts = events
        .chunk_by(|_, next| !opens_instruction(next))
        .collect_vec();
    ensure!(
        at < parts.len() && parts.len() <= last + 1,
        "its record has {} instructions, for {}",
        parts.len(),
        last + 1
    );
    Part::read(parts[at])
}

fn opens_instruction(event: &Value) -> bool {
    let note = event["note"].as_str().unwrap_or_default();
    note.starts_with(EARLIER_INSTRUCTION) || note.starts_with(LAST_INSTRUCTION)
}

/// The line of a step, which may be an object from `plan --json` or an episode's `events`.
/// A step that failed there changed nothing, and has none.
fn line(step: &Value) -> Option<String> {
    let is_other_event = step.get("event").is_some_and(|event| event != "step");
    let has_failed = step["ok"] == false || step["ok"].is_null() && step["error"].is_string();
    let action = step.get("action").unwrap_or(step);
    (!is_other_event && !has_failed).then(|| text::plain(action))
}
