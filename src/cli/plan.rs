use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use termtree::Tree;
use tree_planner::lm::LanguageModel;
use tree_planner::planner::{ActionTree, Agent, Ending, Event, NodeId, Plan, Planner, Tools, TreePlanner};
use tree_planner::world::virtualhome::{DEFAULT_HOUSE, Household, house};

use super::model::ModelArgs;
use super::planner::PlannerArgs;
use super::{Output, log, print, tokens, values};

#[derive(clap::Args)]
pub struct Args {
    /// What to do, such as "Throw away the newspaper"
    #[arg(value_parser = values::task)]
    task: String,
    /// A built-in house, a house file or a VirtualHome graph
    #[arg(long, value_name = "HOUSE", default_value = DEFAULT_HOUSE)]
    scene: String,
    /// The planning method
    #[arg(long, default_value = "tree", value_parser = ["tree"])]
    method: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    planner: PlannerArgs,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut world = Household::new(&house(&args.scene)?)?;
    let (settings, prompts, embedder) = (args.planner.settings(), args.planner.prompts()?, args.planner.embedder()?);
    let engine = args.model.load_for_planning()?;
    let session = engine.session();
    let tools = Tools { model: &session, prompts: &prompts, embedder: embedder.as_ref().map(|bert| bert as _) };
    // With --json, the story is progress. Otherwise a closed pipe shows when the last line is printed.
    let tell = |text: String| if args.output.json { log(text) } else { print(text).unwrap_or(()) };

    let (start, mut steps, mut corrections) = (Instant::now(), Vec::new(), 0);
    let mut listener = |event: Event| {
        tell(describe(&event));
        match event {
            Event::Step { action, error, undo } => {
                steps.push(json!({ "action": action, "ok": error.is_none(), "error": error, "undo": undo }));
            }
            Event::Corrected { .. } => corrections += 1,
            _ => {}
        }
    };
    let agent = &mut Agent::new(&mut world, &mut listener);
    log(format_args!("Sampling {} plans", settings.samples));
    let mut planner = TreePlanner::sample(tools, &settings, &args.task, args.model.seed, agent)?;
    tell(draw(planner.tree(), ActionTree::ROOT, args.task.clone()).to_string());
    let ending = planner.run(agent)?;

    let (seconds, used) = (start.elapsed().as_secs_f64(), session.tokens());
    let verdict = match ending {
        Ending::Finished => "Reached the end of a plan",
        Ending::OutOfCorrections => "Stopped with no correction left",
        Ending::CutOff => "Stopped where the plan was cut off at --max-tokens",
        Ending::OutOfPlans => "Stopped with no plan left",
    };
    args.output.print(
        json!({ "steps": steps, "corrections": corrections, "ending": ending, "tokens": used, "seconds": seconds }),
        format_args!(
            "\n{verdict}. Steps: {}, corrections: {corrections}.\n{}, {seconds:.1} s",
            steps.len(),
            tokens(used)
        ),
    )
}

/// The tree with the number of plans at each branch. Steps with no fork between them share one entry.
fn draw(tree: &ActionTree, node: NodeId, label: String) -> Tree<String> {
    let branches = tree.children(node).into_iter().map(|(first, node)| {
        let (mut label, mut node) = (format!("{first}  ×{}", tree.plans(*node)), *node);
        while let [(next, child)] = tree.children(node)[..] {
            (label, node) = (format!("{label}\n{next}"), *child);
        }
        draw(tree, node, label)
    });
    Tree::new(label).with_multiline(true).with_leaves(branches)
}

fn describe(event: &Event) -> String {
    match event {
        Event::Sampled { plans } => {
            let count = |test: fn(&&Plan) -> bool| plans.iter().filter(test).count();
            let counts = [
                (count(|plan| plan.steps.is_empty()), "unusable"),
                (count(|plan| !plan.sample.finished), "cut off at --max-tokens"),
                (count(|plan| plan.sample.finished && !plan.steps.is_empty() && !plan.notes.is_empty()), "repaired"),
            ];
            let remarks =
                counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
            format!("Action tree of {} plans{}:\n", plans.len(), remarks.collect::<String>())
        }
        Event::Decided { children, chosen } => {
            let lines = children.iter().enumerate().map(|(index, child)| {
                format!(
                    "{} {:5.1}%  {}",
                    if index == *chosen { ">" } else { " " },
                    100.0 * child.probability,
                    child.action
                )
            });
            format!("decide  {}", lines.collect::<Vec<_>>().join("\n        "))
        }
        Event::Step { action, error: Some(error), .. } => format!("failed  {action}: {error}"),
        Event::Step { action, undo: true, .. } => format!("undo    {action}"),
        Event::Step { action, .. } => format!("act     {action}"),
        Event::Corrected { back: 0 } => "correct by deciding again at this fork".into(),
        Event::Corrected { back } => format!("correct by going back to the last fork (steps to undo: {back})"),
        Event::NotUndone { action } => format!("stays   {action} could not be undone"),
    }
}
