//! Adds a method, which walks to the three things that a task most likely needs:
//! `cargo run --release --example own_method`

use tree_planner::lm::{Engine, LanguageModel, Options, Source};
use tree_planner::planner::{Agent, Ending, Event, Planner};
use tree_planner::world::virtualhome::{Household, house};
use tree_planner::world::{Action, Object};

struct Scout<'a> {
    model: &'a dyn LanguageModel,
    task: &'a str,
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
        Ok((self.visited.len() == 3).then_some(Ending::Finished))
    }
}

fn main() -> anyhow::Result<()> {
    let engine = Engine::load(&Source::parse("smollm2-135m")?.path()?, &Options::default())?;
    let mut world = Household::new(&house("cottage")?)?;
    let mut listener = |event| {
        if let Event::Step { action, error, .. } = event {
            println!("{action} {}", error.unwrap_or_default());
        }
    };
    let mut scout = Scout {
        model: &engine.session(),
        task: "make coffee",
        visited: Vec::new(),
    };
    println!(
        "{:?}",
        scout.run(&mut Agent::new(&mut world, &mut listener))?
    );
    Ok(())
}
