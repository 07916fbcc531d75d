//! Brings its own `Environment`, a kettle with a menu: `cargo run --release --example own_world`

use tree_planner::lm::Options;
use tree_planner::planner::{Method, Settings, Task};
use tree_planner::world::{Action, Entry, Environment, Failure, Menu, Schema, StepId};
use tree_planner::{Approach, Kit};

/// Each stage's fact, and the action that leads to the next.
const STAGES: [(&str, &str); 3] = [
    ("The kettle is empty.", "fill the kettle"),
    ("The kettle is full of cold water.", "heat the water"),
    ("The water is boiling.", "pour it over the tea"),
];

#[derive(Default)]
struct Kettle {
    stage: usize,
    tries: usize,
    /// Verbs over classes are for the methods that plan ahead. A world with only a menu leaves them empty.
    schema: Schema,
}

impl Environment for Kettle {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn menu(&self) -> Option<Menu> {
        let entries = STAGES
            .iter()
            .map(|(_, text)| Entry::new(text, text))
            .collect();
        let (briefing, goal) = ("I work in a kitchen.".into(), "Make tea.".into());
        Some(Menu {
            briefing,
            goal,
            facts: vec![self.observe(&[])],
            entries,
            ..Menu::default()
        })
    }

    fn observe(&self, _focus: &[Action]) -> String {
        STAGES
            .get(self.stage)
            .map_or("The tea is ready.", |(fact, _)| fact)
            .into()
    }

    fn step(&mut self, action: &Action) -> Result<StepId, Failure> {
        self.tries += 1;
        if action.verb != STAGES[self.stage].1 {
            return Err(Failure("now is not the time for that".into()));
        }
        self.stage += 1;
        Ok(StepId(self.stage))
    }

    fn inverse(&mut self, _step: StepId) -> Option<Vec<Action>> {
        None
    }

    fn progress(&self) -> usize {
        self.stage
    }

    fn is_over(&self) -> bool {
        self.stage == STAGES.len() || self.tries == 6
    }
}

fn main() -> anyhow::Result<()> {
    let (kit, settings) = (
        Kit::load("smollm2-360m", &Options::default())?,
        Settings::default(),
    );
    let (approach, mut kettle) = (
        Approach::new(Method::CoelaScored, &settings),
        Kettle::default(),
    );
    for step in kit
        .plan(approach, &Task::new("Make tea"), &mut kettle, |_event| {})?
        .steps
    {
        println!("{} {}", step.action, step.error.unwrap_or_default());
    }
    println!("{}", kettle.observe(&[]));
    Ok(())
}
