//! Plans a task in a built-in house: `cargo run --release --example plan`

use tree_planner::lm::Options;
use tree_planner::planner::{Method, Settings, Task};
use tree_planner::world::virtualhome::{Household, house};
use tree_planner::{Approach, Kit};

fn main() -> anyhow::Result<()> {
    let kit = Kit::load("smollm2-360m", &Options::default())?;
    let mut world = Household::new(&house("cottage")?)?;
    let (settings, task) = (Settings::default(), Task::new("Throw away the newspaper"));
    let planned = kit.plan(
        Approach::new(Method::OutcomeTree, &settings),
        &task,
        &mut world,
        |_event| {},
    )?;
    planned
        .steps
        .iter()
        .for_each(|step| println!("{}", step.action));
    println!(
        "{:?} after {} computed tokens",
        planned.ending, planned.tokens.computed
    );
    Ok(())
}
