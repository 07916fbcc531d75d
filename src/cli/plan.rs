use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use termtree::Tree;
use tree_planner::lm::LanguageModel;
use tree_planner::planner::{Agent, Branch, Child, Ending, Event, Method, Plan, Settings, Task, Tools};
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
    #[arg(long, default_value = "outcome-tree")]
    method: Method,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    planner: PlannerArgs,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args) -> Result<()> {
    values::check(args.settings.validate());
    let mut world = Household::new(&house(&args.scene)?)?;
    let (prompts, engine) = (args.planner.prompts()?, args.model.load_for_planning()?);
    let embedder = args.planner.embedder(args.method.embeds(&args.settings))?;
    let session = engine.session();
    let tools = Tools { model: &session, prompts: &prompts, embedder: embedder.as_ref().map(|bert| bert as _) };
    // With --json, the story is progress. Otherwise a closed pipe shows when the last line is printed.
    let tell = |text: String| if args.output.json { log(text) } else { print(text).unwrap_or(()) };

    let (mut steps, mut corrections) = (Vec::new(), 0);
    let mut listener = |event: Event| {
        describe(&event, &args.task).into_iter().for_each(tell);
        match event {
            Event::Step { action, error, undo } => {
                steps.push(json!({ "action": action, "ok": error.is_none(), "error": error, "undo": undo }));
            }
            Event::Corrected { .. } => corrections += 1,
            _ => {}
        }
    };
    let agent = &mut Agent::new(&mut world, &mut listener);
    let task = Task { seed: args.model.seed, ..Task::new(&args.task) };
    log("Planning");
    let ending = args.method.start(tools, &args.settings, &task, agent)?.run(agent)?;

    let (seconds, used) = (session.clock().as_secs_f64(), session.tokens());
    let verdict = match ending {
        Ending::Finished => "Reached the end of a plan",
        Ending::OutOfCorrections => "Stopped with no correction left",
        Ending::CutOff => "Stopped where the plan was cut off at --max-tokens or --max-steps",
        Ending::Refused => "This house cannot serve the task",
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
fn draw(tree: &[Branch], task: &str) -> Tree<String> {
    type Children<'a> = HashMap<Option<usize>, Vec<(usize, &'a Branch)>>;
    fn below(children: &Children, node: Option<usize>, label: String) -> Tree<String> {
        let of = |node| children.get(&node).map_or(&[][..], Vec::as_slice);
        let branches = of(node).iter().map(|&(mut node, first)| {
            let mut label = format!("{}  ×{}", first.step, first.plans);
            while let [(child, next)] = *of(Some(node)) {
                (label, node) = (format!("{label}\n{}", next.step), child);
            }
            below(children, Some(node), label)
        });
        Tree::new(label).with_multiline(true).with_leaves(branches)
    }
    below(&tree.iter().enumerate().into_group_map_by(|(_, branch)| branch.parent), None, task.into())
}

/// Children with their weights, and a mark at those that were chosen.
fn list<'a>(title: &str, children: impl Iterator<Item = (bool, &'a Child)>) -> String {
    let line = |(chosen, child): (bool, &Child)| {
        format!("{} {:5.1}%  {}", if chosen { ">" } else { " " }, 100.0 * child.probability, child.action)
    };
    format!("{title:8}{}", children.map(line).join("\n        "))
}

fn describe(event: &Event, task: &str) -> Option<String> {
    Some(match event {
        Event::Asked { .. } => return None,
        Event::Noted { note } => format!("note    {note}"),
        Event::Sampled { plans, tree } => {
            let count = |test: fn(&&Plan) -> bool| plans.iter().filter(test).count();
            let counts = [
                (count(|plan| plan.steps.is_empty()), "unusable"),
                (count(|plan| !plan.sample.finished), "cut off at --max-tokens"),
                (count(|plan| plan.sample.finished && !plan.steps.is_empty() && !plan.notes.is_empty()), "repaired"),
            ];
            let remarks =
                counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
            format!("Action tree of {} plans{}:\n\n{}", plans.len(), remarks.collect::<String>(), draw(tree, task))
        }
        Event::Outcomes { outcomes, chosen } => {
            let shown =
                outcomes.iter().enumerate().filter(|(index, outcome)| chosen.contains(index) || outcome.plans > 1);
            list("outcome", shown.map(|(index, outcome)| (chosen.contains(&index), outcome)))
        }
        Event::Decided { children, chosen, .. } => {
            list("decide", children.iter().enumerate().map(|(index, child)| (index == *chosen, child)))
        }
        Event::Step { action, error: Some(error), .. } => format!("failed  {action}: {error}"),
        Event::Step { action, undo: true, .. } => format!("undo    {action}"),
        Event::Step { action, .. } => format!("act     {action}"),
        Event::Corrected { back: 0 } => "correct by deciding again here".into(),
        Event::Corrected { back } => format!("correct by going back (steps to undo: {back})"),
        Event::NotUndone { action } => format!("stays   {action} could not be undone"),
    })
}
