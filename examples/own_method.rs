//! Adds a method, which walks to the things that a task most likely needs, and evaluates it on a suite:
//! `cargo run --release --example own_method`

use std::num::NonZeroUsize;

use serde_json::{Map, Value};
use tree_planner::Kit;
use tree_planner::experiment::arm::Arm;
use tree_planner::experiment::equipment::{Equipment, Model};
use tree_planner::experiment::player::{Own, OwnMethod, Player};
use tree_planner::experiment::runner::{Runner, Selection};
use tree_planner::experiment::suite::Capabilities;
use tree_planner::experiment::suites;
use tree_planner::lm::{LanguageModel, Options};
use tree_planner::planner::{Agent, Ending, Planner, Task, Tools};
use tree_planner::report::Report;
use tree_planner::world::{Action, Object};

/// The method with its settings.
struct Scouting {
    visits: usize,
}

impl OwnMethod for Scouting {
    fn name(&self) -> &'static str {
        "scout"
    }

    fn settings(&self) -> Map<String, Value> {
        Map::from_iter([("visits".into(), self.visits.into())])
    }

    fn suits(&self, world: Capabilities) -> bool {
        world.verbs
    }

    fn start<'a>(
        &'a self,
        tools: Tools<'a>,
        task: &Task,
        _: &mut Agent,
    ) -> anyhow::Result<Box<dyn Planner + 'a>> {
        Ok(Box::new(Scout {
            model: tools.model,
            task: task.name.clone(),
            visits: self.visits,
            visited: Vec::new(),
        }))
    }
}

/// The method at work on one task.
struct Scout<'a> {
    model: &'a dyn LanguageModel,
    task: String,
    visits: usize,
    visited: Vec<String>,
}

impl Planner for Scout<'_> {
    /// One decision. The agent is all that a planner has of the world, so it cannot see goals or hidden things.
    fn advance(&mut self, agent: &mut Agent) -> anyhow::Result<Option<Ending>> {
        let left: Vec<_> = agent
            .schema()
            .objects
            .iter()
            .filter(|class| !self.visited.contains(class))
            .collect();
        let choices: Vec<_> = left
            .iter()
            .map(|class| format!(" {}.", class.replace('_', " ")))
            .collect();
        let logprobs = self
            .model
            .score(&format!("To {}, I need the", self.task).into(), &choices)?;
        let best = left
            .into_iter()
            .zip(logprobs)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((class, _)) = best else {
            return Ok(Some(Ending::OutOfPlans));
        };
        let class = class.clone();
        self.visited.push(class.clone());
        // A failed step is an outcome and goes on record; `Err` is for a lost model.
        agent
            .act(&Action {
                verb: "Walk".into(),
                args: vec![Object { class, number: 1 }],
            })
            .ok();
        Ok((self.visited.len() == self.visits).then_some(Ending::Finished))
    }
}

fn main() -> anyhow::Result<()> {
    let model = "smollm2-135m";
    let kit = Kit::load(model, &Options::default())?;
    let equipment = Equipment {
        model: Some(Model::new(&kit, model)?),
        plans: None,
        seed: 0,
        build: "example".into(),
    };
    let arms = [Arm {
        name: "scout".into(),
        player: Player::Own(Own(&Scouting { visits: 3 })),
        conditions: Default::default(),
    }];
    let suite = suites::load("household-dev", None)?;
    let selection = Selection {
        shard: (0, 20),
        ..Selection::default()
    };
    let out = tempfile::tempdir()?;
    let runner = Runner::new(out.path(), &*suite, &equipment, None, &arms, &selection)?;
    runner.play(NonZeroUsize::MIN, &|_, episode| {
        println!("{}: {} steps", episode.id, episode.steps)
    })?;
    let report = Report::new(&[out.path().into()])?;
    println!("{}", serde_json::to_string_pretty(&report.rows())?);
    Ok(())
}
