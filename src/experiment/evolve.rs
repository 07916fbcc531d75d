//! Runs the offline search on a suite's train episodes, and keeps each result so that it can be taken up again.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::json;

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
        std::fs::create_dir_all(&templates)
            .with_context(|| format!("cannot create {}", templates.display()))?;
        folder::claim(&out.join("search.json"), FORMAT, &settings)?;

        // What a stopped search has saved is read, and the rest is played.
        let kept = |name: String, make: &dyn Fn() -> Result<Experience>| {
            let path = templates.join(name);
            if !path.exists() {
                create_json(&path, &make()?)?;
            }
            read_json::<Experience>(&path)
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
        archive.origin = Origin {
            model: model.name.into(),
            suite: catalog.name.clone(),
            episodes: episodes
                .iter()
                .chain(&others)
                .map(|&case| catalog.cases[case].id.clone())
                .collect(),
            tasks: Vec::new(),
            builds: Vec::new(),
            settings: settings.into(),
            tokens: tokens.into_iter().sum(),
        };
        create_json(&out.join(Archive::FILE), &archive)?;
        Archive::load(Some(out), &catalog.world)
    }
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
