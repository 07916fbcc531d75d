//! Runs the offline search on a suite's train episodes, and keeps each result so that it can be taken up again.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::arm::{Arm, Conditions};
use super::episode::Episode;
use super::equipment::Equipment;
use super::folder;
use super::player::Player;
use super::runner::on_threads;
use super::suite::Suite;
use crate::lm::{LanguageModel, Tokens};
use crate::qd::{
    Added, Archive, Behaviour, Elite, Experience, Origin, Parameters, Policy, Search, Switch,
};
use crate::text::{self, create_json, read_json};
use crate::world::Split;

const FORMAT: &str = "tree-planner-search/1";
/// In a world with no measure of efficiency, an episode of this many steps has none left.
const SLOWEST: f64 = 100.0;

/// The file of a template.
#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    experience: Experience,
    /// Empty in an older file.
    #[serde(default)]
    build: String,
}

pub struct Evolution<'a> {
    pub suite: &'a dyn Suite,
    pub seeds: &'a [Policy],
    pub parameters: &'a Parameters,
    pub conditions: &'a Conditions,
}

impl Evolution<'_> {
    /// The cases that every template plays, and those on which the final elites are measured again.
    pub fn episodes(&self) -> Result<[Vec<usize>; 2]> {
        let catalog = self.suite.catalog();
        let name = &catalog.name;
        let count = self.parameters.episodes;
        let mut train = catalog
            .of(Split::Train)
            .map(|(index, _)| index)
            .collect_vec();
        ensure!(
            !train.is_empty(),
            "{name} has only test episodes; evolve on a suite with train episodes, such as household-dev or transport"
        );
        ensure!(
            count <= train.len(),
            "{name} has {} train episodes, so --episodes cannot be {count}",
            train.len()
        );
        let first = take_spread(&mut train, count);
        let second = take_spread(&mut train, count);
        Ok([first, second])
    }

    /// `told` hears of each template: its number, its result and what the archive made of it.
    pub fn run(
        &self,
        out: &Path,
        equipment: &Equipment,
        told: &dyn Fn(usize, &Experience, Added),
    ) -> Result<Archive> {
        let catalog = self.suite.catalog();
        let model = equipment.model()?;
        let [episodes, others] = self.episodes()?;
        // With switching, a descriptor would not describe one template.
        let mut arm = Arm {
            name: String::new(),
            player: Player::Qd,
            conditions: self.conditions.clone(),
        };
        arm.conditions.recovery = crate::qd::Settings {
            switch: Switch::Never,
            ..self.conditions.recovery.clone()
        };
        let mut settings = equipment.settings(&arm, self.suite)?;
        let writing = ["rules.jinja", "rewrite.jinja", "revise.jinja"]
            .map(|name| (name.into(), json!(model.kit.prompts.digest(name))));
        settings.extend(writing);
        settings.extend([
            ("search".into(), json!(self.parameters)),
            ("seeds".into(), json!(text::digest(&self.seeds))),
        ]);
        let templates = out.join("templates");
        claim(out, &templates, &settings)?;

        // What a stopped search has saved is read, and the rest is played.
        let mut builds = BTreeSet::new();
        let mut kept = |name: String, make: &dyn Fn() -> Result<Experience>| {
            let path = templates.join(name);
            if !path.exists() {
                let build = equipment.build.clone();
                create_json(
                    &path,
                    &Saved {
                        experience: make()?,
                        build,
                    },
                )?;
            }
            let Saved { experience, build } = read_json(&path)?;
            builds.insert(build);
            anyhow::Ok(experience)
        };
        let mut search = Search::new(&catalog.world, self.seeds, self.parameters, equipment.seed);
        for number in 0..self.parameters.templates() {
            let experience = kept(format!("{number:03}.json"), &|| {
                let session = model.kit.engine.session();
                rollout(
                    equipment,
                    self.suite,
                    &arm,
                    search.ask(model.kit.tools(&session))?,
                    &episodes,
                    session.tokens(),
                )
            })?;
            told(number, &experience, search.tell(experience.clone()));
        }

        // Noise favours lucky elites, so their quality is taken over further episodes too.
        let Search {
            mut archive,
            buffer,
            ..
        } = search;
        let mut tokens = buffer
            .iter()
            .map(|experience| experience.tokens)
            .collect_vec();
        let mut counted = Vec::new();
        for elite in archive.members_mut().filter(|_| !others.is_empty()) {
            let play = || {
                rollout(
                    equipment,
                    self.suite,
                    &arm,
                    elite.policy.clone(),
                    &others,
                    Tokens::default(),
                )
            };
            let again = kept(format!("{:03}.again.json", elite.template), &play)?;
            let share = others.len() as f64 / (others.len() + episodes.len()) as f64;
            elite.quality +=
                share * (again.quality(self.parameters.success_weight) - elite.quality);
            tokens.extend((!counted.contains(&elite.template)).then_some(again.tokens));
            counted.push(elite.template);
        }
        let played = episodes.iter().chain(&others);
        let played = played.map(|&case| &catalog.cases[case]);
        archive.origin = Origin {
            model: model.name.into(),
            suite: catalog.name.clone(),
            episodes: played.clone().map(|case| case.id.clone()).collect(),
            tasks: played
                .map(|case| (case.task.clone(), case.house.clone()))
                .collect(),
            builds: builds.into_iter().collect(),
            settings: settings.into(),
            tokens: tokens.into_iter().sum(),
        };
        publish(out, &archive)
    }
}

/// Takes a folder for a search with these settings, unless it holds anything of another.
fn claim(out: &Path, templates: &Path, settings: &Map<String, Value>) -> Result<()> {
    let search = out.join("search.json");
    let archive = Some(out.join(Archive::FILE)).filter(|archive| archive.exists());
    let mut results = Vec::from_iter(archive);
    results.extend(folder::json_files(templates)?);
    folder::refuse_strays(&results, &search)?;
    text::create_folder(templates)?;
    text::remove_unfinished(templates);
    folder::claim(&search, FORMAT, settings)
}

/// Writes the archive, or checks that the one which is there has the same elites.
fn publish(out: &Path, archive: &Archive) -> Result<Archive> {
    let path = out.join(Archive::FILE);
    create_json(&path, archive)?;
    let there = Archive::load(Some(out), &archive.world)?;
    // Through text, as reading can change a number's last digit.
    let own: Archive = serde_json::from_str(&serde_json::to_string(archive)?)?;
    ensure!(
        there.elites() == own.elites() && there.origin.settings == own.origin.settings,
        "{} is not the result of this search; move it away, and the same command writes its own",
        path.display()
    );
    Ok(there)
}

/// Removes up to `count` cases, spread over the list and out of step with any pattern in its order.
fn take_spread(cases: &mut Vec<usize>, count: usize) -> Vec<usize> {
    let stride = (cases.len() / count).max(1);
    let taken = (0..count.min(cases.len()))
        .map(|index| cases[index * stride + index % stride])
        .collect_vec();
    cases.retain(|case| !taken.contains(case));
    taken
}

/// Plays the episodes at once, so that they share forward passes.
fn rollout(
    equipment: &Equipment,
    suite: &dyn Suite,
    arm: &Arm,
    policy: Policy,
    cases: &[usize],
    writing: Tokens,
) -> Result<Experience> {
    let elites = &[Elite {
        policy: policy.clone(),
        ..Elite::default()
    }];
    let play = |case| equipment.play(arm, suite, case, 0, elites);
    let episodes = on_threads(cases.iter().copied(), play)?;
    // An error says nothing about the template, so it must not enter its quality.
    if let Some((id, error)) = episodes
        .iter()
        .find_map(|episode| Some((&episode.id, episode.error.as_ref()?)))
    {
        bail!("episode {id} failed: {error}. The same command takes the search up again");
    }
    let mean = |value: &dyn Fn(&Episode) -> f64| {
        episodes.iter().map(value).sum::<f64>() / episodes.len() as f64
    };
    let brevity = |episode: &Episode| episode.gcr * (1.0 - episode.steps as f64 / SLOWEST).max(0.0);
    let behaviours = episodes.iter().map(|episode| {
        episode
            .behaviour
            .as_ref()
            .context("an episode has no behaviour")
    });
    Ok(Experience {
        success: mean(&Episode::progress),
        efficiency: mean(&|episode| {
            episode
                .measures
                .efficiency
                .or(episode.measures.spl)
                .unwrap_or(brevity(episode))
        }),
        behaviour: { behaviours }.fold_ok(Behaviour::default(), Behaviour::join)?,
        episodes: episodes.len(),
        tokens: episodes
            .iter()
            .map(|episode| episode.tokens)
            .chain([writing])
            .sum(),
        policy,
    })
}
