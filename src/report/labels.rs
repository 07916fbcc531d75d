//! A row's label: its method, with the settings that tell it from the others.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::experiment::arm::Conditions;
use crate::experiment::folder::Run;
use crate::text;

/// Conditions that flatter a result. A row always names those that are not at their default.
const MODES: [&str; 6] = [
    "recover",
    "protocol",
    "gold_plan",
    "show_goals",
    "solver_steps",
    "keep_examples",
];

/// A setting's name, and the method within which it is compared, if it is not among all rows.
type Scope<'a> = (&'a str, Option<&'a str>);

pub struct Labels<'a> {
    defaults: Map<String, Value>,
    /// The values that each setting has.
    values: HashMap<Scope<'a>, HashSet<&'a Value>>,
    /// The hashes that go by each name of a model or a suite.
    named: HashMap<(&'a str, &'a Value), HashSet<&'a Value>>,
}

impl<'a> Labels<'a> {
    /// `runs` has one for each row.
    pub fn new(runs: impl Iterator<Item = &'a Run>) -> Result<Self> {
        let mut labels = Self {
            defaults: text::to_map(&Conditions::default())?,
            values: HashMap::new(),
            named: HashMap::new(),
        };
        for run in runs {
            for (name, value) in &run.settings {
                let scope = labels.scope(run, name);
                labels.values.entry(scope).or_default().insert(value);
                if let Some(given) = run.about.get(name) {
                    labels.named.entry((name, given)).or_default().insert(value);
                }
            }
        }
        Ok(labels)
    }

    /// A model or a suite is named wherever rows differ in it; a planner's setting only within one method.
    fn scope(&self, run: &'a Run, name: &'a str) -> Scope<'a> {
        let is_planners = self.defaults.contains_key(name);
        (name, is_planners.then_some(&run.method))
    }

    /// The label of one of the runs.
    pub fn of(&self, run: &'a Run) -> String {
        let mut label = run.method.clone();
        if run.settings.contains_key("random_weights") {
            label += " (random weights, timing only)";
        }
        for (name, value) in run.settings.iter().sorted_by_key(|&(name, _)| name) {
            let tells_apart = if MODES.contains(&name.as_str()) {
                self.defaults.get(name) != Some(value)
            } else {
                self.values[&self.scope(run, name)].len() > 1
            };
            if !tells_apart {
                continue;
            }
            // Hashes go by the names that they were given, if those tell them apart.
            let is_clear = |&given: &&'a Value| self.named[&(name.as_str(), given)].len() == 1;
            label += &match run.about.get(name).filter(is_clear) {
                Some(given) => format!(" {name}={}", text::plain(given)),
                None => format!(" {name}={:.16}", text::plain(value)),
            };
        }
        label
    }
}
