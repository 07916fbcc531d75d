//! Suites of households: tasks in houses, with the goals and reference plans that planners never see.

mod by_class;
pub(crate) mod by_id;
mod conduct;
mod demands;
mod diagnose;
mod entry;
mod goal;
mod houses;
mod play;
mod slips;
mod stage;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

pub use entry::{Entry, Limits, Script};
pub(crate) use stage::Stage;

use self::houses::Houses;
use super::stem;
use crate::experiment::arm::Conditions;
use crate::experiment::play::Play;
use crate::experiment::player::Player;
use crate::experiment::suite::{Capabilities, Case, Catalog, Scoring, Suite, Unscored};
use crate::text;
use crate::world::Split;
use crate::world::virtualhome::RuleSet;

/// The kind of world, and the name of its main suite.
pub const HOUSEHOLD: &str = "household";
const INSTRUCTIONS: &str = "instructions";
const INSTRUCTIONS_DEV: &str = "instructions-dev";

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../suites/", $name, ".toml")))),*] };
}
pub(super) const BUILT_IN: [(&str, &str); 5] = built_in![
    "household",
    "household-dev",
    "household-terse",
    "instructions",
    "instructions-dev"
];

pub struct HouseholdSuite {
    catalog: Catalog,
    entries: Vec<Entry>,
}

/// What a file of either format holds.
struct Contents {
    name: Option<String>,
    entries: Vec<Entry>,
    unscored: Vec<Unscored>,
}

impl HouseholdSuite {
    /// Loads a built-in suite, a suite file, or a `virtualhome-suite/1` file.
    /// Houses are looked for in `scenes` or, without it, beside the file and in `upstream/scenes` there.
    pub fn load(name_or_path: &str, scenes: Option<&Path>) -> Result<Self> {
        let text = text::built_in_or_file("suite", name_or_path, &BUILT_IN)?;
        Self::parse(name_or_path, &text, scenes)
            .with_context(|| format!("cannot use the suite {name_or_path}"))
    }

    /// In the order of the catalog's cases.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn parse(name_or_path: &str, text: &str, scenes: Option<&Path>) -> Result<Self> {
        let path = Path::new(name_or_path);
        let is_file = !super::is_built_in(name_or_path);
        let houses = Houses::new(is_file.then_some(path), scenes);
        let mut contents = if text::is_json(path, text) {
            by_id::parse(text, &houses)?
        } else {
            by_class::parse(text, &houses)?
        };
        // The dev tasks have a file of their own, so that tuning needs no look at the test tasks.
        if name_or_path == INSTRUCTIONS {
            for mut entry in Self::load(INSTRUCTIONS_DEV, scenes)?.entries {
                entry.split = Some(Split::Train);
                contents.entries.push(entry);
            }
        }
        Self::new(contents, stem(path))
    }

    /// The rules that some versions lack. Each is absent where it does not apply, so that it parts only those runs
    /// whose scores mean different things.
    fn rules(&self) -> Map<String, Value> {
        let mut rules = Map::new();
        let mut everyday = BTreeSet::new();
        for Entry {
            house,
            start,
            goals,
            ..
        } in &self.entries
        {
            if start.rule_set() == RuleSet::Everyday {
                everyday.insert(house);
            } else if goals.iter().any(|goal| goal.is_about_a_room(start)) {
                rules.insert("room_of_a_thing".into(), "where it really is".into());
            }
            if goals.iter().any(|goal| goal.held_at_start) {
                rules.insert("goals_that_hold_at_the_start".into(), "earn nothing".into());
            }
        }
        if !everyday.is_empty() {
            rules.insert("houses_with_everyday_rules".into(), json!(everyday));
            rules.insert("unplugged_things".into(), "are off".into());
        }
        rules
    }

    fn new(contents: Contents, file_name: String) -> Result<Self> {
        let entries = contents.entries;
        let cases = entries.iter().map(|entry| Case {
            id: entry.id.clone(),
            task: entry.task.clone(),
            house: entry.house.clone(),
            group: entry.group.clone(),
            split: entry.split,
        });
        let catalog = Catalog {
            name: contents.name.unwrap_or(file_name),
            world: HOUSEHOLD.into(),
            digest: text::sha256(&entries.iter().map(Entry::digest).collect::<String>()),
            cases: cases.collect(),
            unscored: contents.unscored,
            capabilities: Capabilities {
                verbs: true,
                menu: false,
                domain: true,
                restore: true,
            },
            scoring: Scoring::Goals,
            baselines: vec![Player::Gold, Player::Given, Player::ActionTable],
        };
        catalog.check_ids()?;
        for entry @ Entry { id, task, .. } in &entries {
            ensure!(!task.trim().is_empty(), "entry \"{id}\" needs a task");
            entry.check().with_context(|| format!("entry {id}"))?;
        }
        Ok(Self { catalog, entries })
    }
}

impl Suite for HouseholdSuite {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn settings(&self, conditions: &Conditions) -> Result<Map<String, Value>> {
        let mut settings = text::to_map(&json!({ "protocol": conditions.protocol }))?;
        settings.extend(self.rules());
        Ok(settings)
    }

    fn play(&self, index: usize, play: &mut Play) -> Result<()> {
        play::episode(&self.entries[index], play)
    }
}
