//! Playing and scoring one episode.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::arm::{Arm, Player, Protocol};
use super::diagnosis::Diagnosis;
use super::episode::{Episode, Reference};
use super::given::Plans;
use super::stage::Stage;
use super::suite::{Entry, Script};
use crate::lm::{Bert, Engine, LanguageModel, Session};
use crate::planner::{Agent, Ending, Event, GoalPlanner, Method, Planner, Prompts, Task, Tools};
use crate::text;
use crate::world::virtualhome::Household;

/// What the arms of a run share. Each part is needed only by the players that use it.
pub struct Equipment<'a> {
    pub model: Option<Model<'a>>,
    pub plans: Option<&'a Plans>,
    /// See [`Episode::build`].
    pub build: String,
}

pub struct Model<'a> {
    pub engine: &'a Engine,
    /// As the user gave it, for the record.
    pub name: &'a str,
    /// [`Engine::digest`].
    pub digest: String,
    pub prompts: &'a Prompts,
    pub embedder: Option<&'a Bert>,
    pub seed: u64,
}

const NO_MODEL: &str = "this method needs a model";
const NO_PLANS: &str = "the method `given` needs the plans to score; name their file with --plans";
const NO_GOLD: &str = "the entry has no reference plan";

impl Equipment<'_> {
    /// All that decides an arm's results, but for the suite.
    pub(super) fn settings(&self, arm: &Arm) -> Result<Map<String, Value>> {
        let mut settings = arm.settings()?;
        let mut set = |name: &str, value: Value| settings.insert(name.into(), value);
        ensure!(
            arm.player != Player::ActionTable || arm.conditions.show_goals,
            "the method `action-table` needs --show-goals"
        );
        if arm.player == Player::Given {
            set("plans", self.plans.context(NO_PLANS)?.digest().into());
        }
        if let Some(method) = arm.method() {
            let Model { engine, digest, prompts, embedder, seed, .. } = self.model.as_ref().context(NO_MODEL)?;
            set("model", digest.as_str().into());
            set("kernel", engine.kernel().to_string().into());
            set("quantize", engine.is_int8().then_some("int8").into());
            set("chat_template", engine.chat_template().map(text::sha256).into());
            set("seed", (*seed).into());
            if let Some(embedder) = embedder.filter(|_| method.embeds(&arm.conditions.settings)) {
                set("embedder", embedder.digest()?.into());
            }
            for (file, digest) in arm.reads().into_iter().filter_map(|name| Some((name, prompts.digest(name)?))) {
                set(file, digest.as_str().into());
            }
        }
        Ok(settings)
    }

    /// Whatever goes wrong in the method becomes part of the record; only an entry that cannot start is an error.
    pub fn play(&self, arm: &Arm, entry: &Entry, repeat: usize) -> Result<Episode> {
        let (start, mut events) = (entry.household()?, Vec::new());
        let fresh = Stage::new(entry, start.clone(), arm.conditions.protocol);
        let (mut stage, listener, clock) = (fresh.clone(), &mut |event| events.push(event), Instant::now());
        let session = self.model.as_ref().filter(|_| arm.method().is_some()).map(|model| model.engine.session());
        let goals = arm.conditions.show_goals.then(|| entry.goals(&mut stage.world));
        let outcome = match arm.player {
            Player::ActionTable => {
                let agent = &mut Agent::new(&mut stage, listener);
                let planner = GoalPlanner::without_model(&arm.conditions.settings, &goals.unwrap_or_default(), agent);
                planner.and_then(|mut planner| planner.run(agent))
            }
            Player::Gold => entry.gold().context(NO_GOLD).map(|gold| stage.run(&gold, listener)),
            Player::Given => self.plans.context(NO_PLANS)?.script(&entry.id).map(|plan| stage.run(&plan, listener)),
            Player::Planner(method) => {
                let (model, session) = self.model.as_ref().zip(session.as_ref()).context(NO_MODEL)?;
                let agent = &mut Agent::new(&mut stage, listener);
                model
                    .task(arm, entry, repeat)
                    .and_then(|task| model.plan(session, method, arm, &Task { goals, ..task }, agent))
            }
        };
        let time: Duration = session.as_ref().map_or_else(|| clock.elapsed(), Session::clock);

        let exec = matches!(outcome, Ok(Ending::Finished));
        let score = if exec { stage.score() } else { Default::default() };
        Ok(Episode {
            id: entry.id.clone(),
            repeat,
            task: entry.task.clone(),
            house: entry.house.clone(),
            build: self.build.clone(),
            error: outcome.as_ref().err().map(|error| format!("{error:#}")),
            ending: outcome.ok(),
            exec,
            sr: score.sr,
            sr_lenient: score.sr_lenient,
            gcr: score.gcr,
            corrections: events.iter().filter(|event| matches!(event, Event::Corrected { .. })).count(),
            steps: events.iter().filter(|event| matches!(event, Event::Step { .. })).count(),
            tokens: session.as_ref().map(Session::tokens).unwrap_or_default(),
            seconds: time.as_secs_f64(),
            reference: entry.gold().map(|gold| reference(entry, &gold, &start, &stage.world)),
            diagnosis: Diagnosis::of(&events, score.sr, entry, &fresh)?,
            events,
        })
    }
}

impl Model<'_> {
    fn task(&self, arm: &Arm, entry: &Entry, repeat: usize) -> Result<Task> {
        let gold = arm.conditions.gold_plan && arm.reads().contains(&"gold_plan");
        Ok(Task {
            name: entry.task.clone(),
            description: entry.description.clone(),
            seed: text::seed(&format!("{} {repeat} {}", self.seed, entry.id)),
            held_out: !arm.conditions.keep_examples,
            gold: gold.then(|| entry.gold().map(|gold| gold.actions).context(NO_GOLD)).transpose()?,
            goals: None,
        })
    }

    fn plan(&self, session: &Session, method: Method, arm: &Arm, task: &Task, agent: &mut Agent) -> Result<Ending> {
        let tools = Tools { model: session, prompts: self.prompts, embedder: self.embedder.map(|bert| bert as _) };
        method.openings(tools, agent.schema())?.iter().try_for_each(|opening| session.assume_cached(opening))?;
        method.start(tools, &arm.conditions.settings, task, agent)?.run(agent)
    }
}

fn reference(entry: &Entry, gold: &Script, start: &Household, end: &Household) -> Reference {
    let mut stage = Stage::new(entry, start.clone(), Protocol::Default);
    stage.run(gold, &mut |_| {});
    let [made, wanted] = [end, &stage.world].map(|house| house.simulator().changes(start.simulator()));
    let side_effects = made.iter().filter(|fact| !wanted.iter().any(|other| other.either_hand() == fact.either_hand()));
    let mut named = HashSet::new();
    let objects =
        gold.actions.iter().map(|action| (action.args.len(), action.args.iter().filter(|x| named.insert(*x)).count()));
    Reference { objects: objects.collect(), side_effects: side_effects.count() }
}
