//! The episodes behind one row.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::experiment::episode::Episode;
use crate::experiment::folder::Run;
use crate::experiment::suite::Scoring;
use crate::planner::Event;
use crate::qd::Archive;
use crate::text;
use crate::world::Measures;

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
    /// Joins `runs`, which are parts of one whole.
    pub fn new(runs: &[Run], label: String) -> Result<Self> {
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
        let Run {
            method,
            settings,
            about,
            ..
        } = &runs[0];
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
        let seen = self.trained_on();
        let errors = self.errors();
        let searches = self
            .archive
            .as_ref()
            .map_or(0, |archive| archive.origin.builds.len());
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
            (searches > 1).then(|| format!("{label}: its archive was evolved by {searches} different builds")),
        ];
        caveats.into_iter().flatten()
    }

    /// How many of its episodes its archive was evolved on.
    pub fn trained_on(&self) -> usize {
        let Some(Archive { origin, .. }) = &self.archive else {
            return 0;
        };
        // An older archive has only ids, which mean something within one suite.
        let is_same_suite = origin.suite == self.suite
            || origin.settings.get("suite") == self.settings.get("suite");
        let words = |task: &str, house: &str| [task, house].map(text::slug);
        let tasks = origin.tasks.iter().map(|(task, house)| words(task, house));
        let tasks: HashSet<_> = tasks.collect();
        let was_seen = |episode: &&Episode| {
            tasks.contains(&words(&episode.task, &episode.house))
                || is_same_suite && origin.episodes.contains(&episode.id)
        };
        self.episodes.iter().filter(was_seen).count()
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

    /// The name under which some of its episodes count as one in an interval. With goals, that is the task. A world
    /// with measures has much the same task everywhere, and there it is the house, unless all lie in one.
    pub fn clusters<'a>(&self, episodes: &[&'a Episode]) -> Vec<&'a str> {
        let mut houses = episodes.iter().map(|episode| &episode.house);
        let by_house = !self.has_goals() && !houses.all_equal();
        let cluster = |&episode: &&'a Episode| {
            if by_house && !episode.house.is_empty() {
                episode.house.as_str()
            } else {
                episode.task.as_str()
            }
        };
        episodes.iter().map(cluster).collect()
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
