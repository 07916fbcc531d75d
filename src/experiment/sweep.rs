//! Experiment files: a suite, a model, and settings to sweep.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::arm::{Arm, Conditions};
use super::player::Player;
use super::suites;
use crate::qd::Parameters;
use crate::text;
use crate::world::Split;

const BUILT_IN: [(&str, &str); 6] = [
    ("ablation", include_str!("../../experiments/ablation.toml")),
    ("deciding", include_str!("../../experiments/deciding.toml")),
    ("paper", include_str!("../../experiments/paper.toml")),
    ("qd-plan", include_str!("../../experiments/qd-plan.toml")),
    ("quick", include_str!("../../experiments/quick.toml")),
    ("results", include_str!("../../experiments/results.toml")),
];

const MAX_ARMS: usize = 1000;
/// The bytes that file systems allow a name.
const MAX_NAME: usize = 255;
const METHOD: &str = "method";
const SHARED: [&str; 13] = [
    "suite", "scenes", "split", "archive", "evolve", "seeds", "only", "repeats", "model",
    "quantize", "seed", "prompts", "runs",
];

/// Conditions and `method` by name, each with a value or a list of values to sweep.
type Sweep = BTreeMap<String, Value>;

#[derive(Debug, Default, Deserialize)]
pub struct Experiment {
    pub suite: Option<String>,
    pub scenes: Option<PathBuf>,
    pub split: Option<Split>,
    pub archive: Option<PathBuf>,
    /// A search to run first, whose archive the runs then use.
    pub evolve: Option<Parameters>,
    /// The seed policies of that search.
    pub seeds: Option<PathBuf>,
    pub only: Option<String>,
    pub repeats: Option<usize>,
    pub model: Option<String>,
    pub quantize: Option<String>,
    pub seed: Option<u64>,
    pub prompts: Option<PathBuf>,
    #[serde(default)]
    runs: Vec<Sweep>,
    /// For every run.
    #[serde(flatten)]
    common: Sweep,
}

#[derive(Default)]
struct Arms {
    list: Vec<Arm>,
    /// The method of each, and the settings that it reads.
    known: HashSet<(String, Map<String, Value>)>,
}

impl Experiment {
    /// Loads a built-in experiment or a file, whose paths count from its own folder.
    pub fn load(name_or_path: &str) -> Result<Self> {
        let text = text::built_in_or_file("experiment", name_or_path, &BUILT_IN)?;
        let parse = || {
            let mut experiment: Self = text::from_toml(&text)?;
            // For the errors alone. The first checks the common settings even if the file names no method.
            experiment.arms(&[Player::Gold], &Map::new())?;
            experiment.arms(&[], &Map::new())?;
            experiment
                .evolve
                .iter()
                .try_for_each(Parameters::validate)?;
            let folder = Path::new(name_or_path).with_file_name("");
            for path in [
                &mut experiment.scenes,
                &mut experiment.prompts,
                &mut experiment.archive,
                &mut experiment.seeds,
            ]
            .into_iter()
            .flatten()
            {
                *path = folder.join(&path);
            }
            // Either may be a name instead. A file cannot pass for a built-in suite, as it might start a command.
            let beside = |name: &String| folder.join(name).to_string_lossy().into_owned();
            if let Some(suite) = &mut experiment.suite
                && !suites::is_built_in(suite)
            {
                *suite = beside(suite);
            }
            if let Some(model) = &mut experiment.model
                && (folder.join(&model).exists() || Path::new(model).exists())
            {
                *model = beside(model);
            }
            anyhow::Ok(experiment)
        };
        parse().with_context(|| format!("cannot use the experiment {name_or_path}"))
    }

    /// Every combination, once. `flags` replace the file's values. `players`, if there are any, choose among the
    /// file's runs, and one that has no run gets the common settings.
    pub fn arms(&self, players: &[Player], flags: &Map<String, Value>) -> Result<Vec<Arm>> {
        let mut arms = Arms::default();
        let plain = [Sweep::new()];
        for run in if self.runs.is_empty() {
            &plain[..]
        } else {
            &self.runs
        } {
            let named = run
                .get(METHOD)
                .or(self.common.get(METHOD))
                .map(|names| values(names).iter().map(player));
            ensure!(
                named
                    .as_ref()
                    .map_or(self.runs.is_empty(), |names| names.len() > 0),
                "a run has no method; add `method = ...`"
            );
            let own =
                named.map_or_else(|| Ok(players.to_vec()), Iterator::collect::<Result<Vec<_>>>)?;
            for player in own
                .into_iter()
                .filter(|player| players.is_empty() || players.contains(player))
            {
                self.expand(run, player, flags, &mut arms)?;
            }
        }
        for &player in players {
            if arms.list.iter().all(|arm| arm.player != player) {
                self.expand(&plain[0], player, flags, &mut arms)?;
            }
        }
        Ok(arms.list)
    }

    fn expand(
        &self,
        run: &Sweep,
        player: Player,
        flags: &Map<String, Value>,
        arms: &mut Arms,
    ) -> Result<()> {
        let defaults = text::to_map(&Conditions::default())?;
        let mut sweep: BTreeMap<_, _> = self.common.iter().chain(run).chain(flags).collect();
        sweep.retain(|name, _| *name != METHOD);
        for (&name, &value) in &sweep {
            let known = defaults
                .keys()
                .map(String::as_str)
                .chain(SHARED)
                .chain([METHOD]);
            ensure!(
                !SHARED.contains(&name.as_str()),
                "`{name}` holds for all runs; put it above the first [[runs]]"
            );
            ensure!(
                defaults.contains_key(name),
                "there is no setting `{name}`{}",
                text::suggestion(name, known)
            );
            ensure!(!values(value).is_empty(), "`{name}` has no value");
            for value in values(value) {
                conditions(&defaults, [(name, value)])
                    .with_context(|| format!("{name} = {value}"))?;
            }
        }
        let size = sweep.values().fold(1_usize, |size, value| {
            size.saturating_mul(values(value).len())
        });
        ensure!(
            size.saturating_add(arms.list.len()) <= MAX_ARMS,
            "it has more than the limit of {MAX_ARMS} combinations"
        );

        for choice in sweep
            .values()
            .map(|value| values(value))
            .multi_cartesian_product()
        {
            let conditions = conditions(&defaults, sweep.keys().copied().zip(choice))?;
            let mut arm = Arm {
                name: player.to_string(),
                player,
                conditions,
            };
            let settings = arm.settings_in_any_suite()?;
            let weighs_gold = arm.conditions.gold_plan
                && settings
                    .get("language")
                    .is_some_and(|source| source == "sampled");
            ensure!(
                !weighs_gold,
                "a gold plan is not sampled, so it has no weight under `language = sampled`"
            );
            // What the file varies names the folder. Anything else that changes is refused there.
            let varies = |name: &String| {
                run.contains_key(name) || self.common.get(name).is_some_and(Value::is_array)
            };
            for (name, value) in settings.iter().filter(|(name, _)| varies(name)) {
                arm.name += &format!(",{name}={}", text::plain(value));
            }
            arm.name = shorten(arm.name);
            if arms.known.insert((player.to_string(), settings)) {
                arms.list.push(arm);
            }
        }
        Ok(())
    }
}

/// A name that a folder can have. The hash keeps those apart that differ only in what is cut.
fn shorten(name: String) -> String {
    if name.len() <= MAX_NAME {
        return name;
    }
    let start = &name[..name.floor_char_boundary(100)];
    format!("{start},{:.12}", text::sha256(&name))
}

fn values(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn player(name: &Value) -> Result<Player> {
    let Some(name) = name.as_str() else {
        bail!("a method is a name in quotes, not {name}")
    };
    let known = Player::value_variants().iter().join(", ");
    Player::from_str(name, true)
        .map_err(|_| anyhow!("there is no method \"{name}\"; the methods are {known}"))
}

fn conditions<'a>(
    defaults: &Map<String, Value>,
    changes: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Result<Conditions> {
    let mut all = defaults.clone();
    all.extend(
        changes
            .into_iter()
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    let conditions: Conditions = serde_json::from_value(all.into())?;
    conditions.validate().map(|()| conditions)
}
