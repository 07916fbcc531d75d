//! The episodes behind one row.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::experiment::arm::Conditions;
use crate::experiment::episode::Episode;
use crate::experiment::folder::Run;
use crate::experiment::suite::Scoring;
use crate::planner::Event;
use crate::qd::Archive;
use crate::text;
use crate::world::Measures;

/// Conditions that flatter a result. A row always names those that are not at their default.
const MODES: [&str; 6] = [
    "recover",
    "protocol",
    "gold_plan",
    "show_goals",
    "solver_steps",
    "keep_examples",
];

pub struct Arm {
    pub method: String,
    pub label: String,
    pub settings: Map<String, Value>,
    /// Without their prompts, trees and steps.
    pub episodes: Vec<Episode>,
    /// Those that were asked for and have not been played, as ids and repeats.
    pub missing: BTreeSet<(String, usize)>,
    pub suite: String,
    pub runs: Vec<Run>,
    /// The policies of an arm that recovers from stalls.
    pub archive: Option<Archive>,
}

impl Arm {
    /// Joins `runs`, which are one of the `groups` of a report.
    pub fn new(runs: &[Run], groups: &[Vec<Run>]) -> Result<Self> {
        let (mut episodes, mut places, mut doubled) = (Vec::new(), HashMap::new(), Vec::new());
        for run in runs {
            for episode in run.episodes(slim)? {
                if let Some(other) =
                    places.insert((episode.id.clone(), episode.repeat), &run.folder)
                {
                    let (Episode { id, repeat, .. }, first, second) =
                        (&episode, other.display(), run.folder.display());
                    doubled.push(format!(
                        "\n  {id}, repeat {repeat}, is in both {first} and {second}"
                    ));
                }
                episodes.push(episode);
            }
        }
        let (count, some) = (doubled.len(), doubled.iter().take(20).join(""));
        ensure!(
            count == 0,
            "{count} episodes would count twice; leave a folder out, or report on them separately{some}"
        );
        // An episode that broke off before it had a score stays in the denominator.
        for rate in [
            |m| &mut m.transport_rate,
            |m| &mut m.efficiency,
            |m| &mut m.spl,
        ] as [fn(&mut Measures) -> &mut Option<f64>; 3]
        {
            if episodes
                .iter_mut()
                .any(|episode| rate(&mut episode.measures).is_some())
            {
                episodes
                    .iter_mut()
                    .for_each(|episode| _ = rate(&mut episode.measures).get_or_insert(0.0));
            }
        }
        // A fixed order of summing gives shards the very figures of a whole run.
        episodes.sort_by(|a, b| (&a.id, a.repeat).cmp(&(&b.id, b.repeat)));
        let wanted: Vec<_> = runs.iter().map(Run::wanted).flatten_ok().try_collect()?;
        let wanted = wanted
            .into_iter()
            .flat_map(|wanted| wanted.ids.into_iter().cartesian_product(0..wanted.repeats));
        let missing = wanted
            .filter(|episode| !places.contains_key(episode))
            .collect();
        let (
            Run {
                method,
                settings,
                about,
                ..
            },
            label,
        ) = (&runs[0], label(&runs[0], groups)?);
        Ok(Self {
            method: method.clone(),
            label,
            settings: settings.clone(),
            episodes,
            missing,
            runs: runs.into(),
            suite: text::plain(&about["suite"]),
            archive: serde_json::from_value(about["policies"].clone())?,
        })
    }

    /// What a reader of its row should know.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let Self {
            label,
            missing,
            episodes,
            ..
        } = self;
        let some = missing.iter().map(|(id, _)| id).dedup().take(5).join(", ");
        let builds = episodes.iter().unique_by(|episode| &episode.build).count();
        let origin = self.archive.as_ref().map(|archive| &archive.origin);
        let searched =
            origin.filter(|origin| origin.settings.get("suite") == self.settings.get("suite"));
        let seen = episodes
            .iter()
            .filter(|episode| searched.is_some_and(|origin| origin.episodes.contains(&episode.id)));
        let (seen, errors) = (seen.count(), self.errors());
        let caveats = [
            (seen > 0)
                .then(|| format!("{label}: its archive was evolved on {seen} of these episodes, which flatters it")),
            (errors > 0)
                .then(|| format!("{label}: {errors} episodes ended in an error; eval --retry-errors plays them again")),
            (!missing.is_empty()).then(|| {
                format!(
                    "{label}: {} episodes are still missing, such as {some}; --table missing lists them",
                    missing.len()
                )
            }),
            (builds > 1).then(|| format!("{label}: its episodes were played by {builds} different builds")),
        ];
        caveats.into_iter().flatten()
    }

    pub fn errors(&self) -> usize {
        self.episodes
            .iter()
            .filter(|episode| episode.error.is_some())
            .count()
    }

    /// Whether it was held to goals, so that `exec`, `gcr` and the like mean something.
    pub fn has_goals(&self) -> bool {
        self.runs[0].scoring == Scoring::Goals
    }

    /// Where it played and how it rolled back, as far as its settings say.
    pub fn modes(&self) -> [String; 2] {
        let [world, rollback] = ["world", "rollback"]
            .map(|name| self.settings.get(name).map(text::plain).unwrap_or_default());
        [
            world,
            rollback.replace("restore", "restore (simulator-assisted)"),
        ]
    }

    /// With its modes, where no column shows them.
    pub fn full_label(&self) -> String {
        let modes = self
            .modes()
            .into_iter()
            .filter(|mode| !mode.is_empty())
            .join(", ");
        if modes.is_empty() {
            self.label.clone()
        } else {
            format!("{} ({modes})", self.label)
        }
    }

    /// The number of plans that each episode sampled, for the methods that do.
    pub fn samples(&self) -> Option<usize> {
        let samples = self.settings.get("samples")?.as_u64()? as usize;
        self.episodes
            .iter()
            .any(|episode| episode.diagnosis.is_some())
            .then_some(samples)
    }
}

/// The method, with the settings that tell the run from others.
fn label(run: &Run, groups: &[Vec<Run>]) -> Result<String> {
    let defaults = text::to_map(&Conditions::default())?;
    // A model or a suite is named wherever rows differ in it; a planner's setting only within one method.
    let peers = |name: &String| {
        let shared = !defaults.contains_key(name);
        groups
            .iter()
            .map(|group| &group[0])
            .filter(move |other| shared || other.method == run.method)
    };
    let differs = |name, value| {
        peers(name).any(|other| other.settings.get(name).is_some_and(|other| other != value))
    };
    let own = run
        .settings
        .iter()
        .filter(|&(name, value)| match MODES.contains(&name.as_str()) {
            true => defaults.get(name) != Some(value),
            false => differs(name, value),
        });
    let warning = if run.settings.contains_key("random_weights") {
        " (random weights, timing only)"
    } else {
        ""
    };
    Ok(own.sorted_by_key(|&(name, _)| name).fold(
        run.method.clone() + warning,
        |label, (name, value)| {
            // Hashes go by the names that they were given, if those tell them apart.
            let clear = |given: &&Value| {
                peers(name)
                    .all(|other| other.about[name] != **given || other.settings[name] == *value)
            };
            match run.about.get(name).filter(clear) {
                Some(given) => format!("{label} {name}={}", text::plain(given)),
                None => format!("{label} {name}={:.16}", text::plain(value)),
            }
        },
    ))
}

fn slim(mut episode: Episode) -> Episode {
    episode.route = None;
    episode.events.retain_mut(|event| {
        match event {
            Event::Asked {
                prompt, answers, ..
            } => (*prompt, *answers) = Default::default(),
            Event::Decided { path, children, .. } => (*path, *children) = Default::default(),
            Event::Sampled { plans, tree } => {
                *tree = Vec::new();
                for plan in plans {
                    // Plans are only compared, for which a hash will do.
                    plan.sample.text = text::sha256(&plan.steps.concat());
                    plan.steps.truncate(1);
                    plan.steps.shrink_to_fit();
                }
            }
            Event::Matched { .. } | Event::Stalled { .. } => {}
            _ => return false,
        }
        true
    });
    episode
}
