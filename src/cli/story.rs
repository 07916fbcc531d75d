//! An episode as `plan` tells it while it happens.

use std::collections::HashMap;

use itertools::Itertools;
use termtree::Tree;
use tree_planner::planner::{Branch, Child, Event, Plan};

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
    below(
        &tree
            .iter()
            .enumerate()
            .into_group_map_by(|(_, branch)| branch.parent),
        None,
        task.into(),
    )
}

/// Children with their weights, and a mark at those that were chosen.
fn list<'a>(title: &str, children: impl Iterator<Item = (bool, &'a Child)>) -> String {
    let line = |(chosen, child): (bool, &Child)| {
        format!(
            "{} {:5.1}%  {}",
            if chosen { ">" } else { " " },
            100.0 * child.probability,
            child.action.replace('\n', &format!("\n{:18}", ""))
        )
    };
    format!("{title:8}{}", children.map(line).join("\n        "))
}

pub fn describe(event: &Event, task: &str) -> Option<String> {
    Some(match event {
        Event::Asked { .. }
        | Event::Matched { .. }
        | Event::Guessed { .. }
        | Event::Ended { .. } => return None,
        Event::Concluded { outcomes } => format!("\n{}", outcomes.iter().format("\n")),
        Event::Stalled { .. } => "stalled".into(),
        Event::Switched { from, to, .. } => format!("switch  from policy {from} to {to}"),
        Event::Answered { answer } => format!("answer  {answer}"),
        Event::Noted { note } => format!("note    {note}"),
        Event::Sampled { plans, tree } => {
            let count = |test: fn(&&Plan) -> bool| plans.iter().filter(test).count();
            let counts = [
                (count(|plan| plan.steps.is_empty()), "unusable"),
                (
                    count(|plan| !plan.sample.finished),
                    "cut off at --max-tokens",
                ),
                (
                    count(|plan| {
                        plan.sample.finished && !plan.steps.is_empty() && !plan.notes.is_empty()
                    }),
                    "repaired",
                ),
            ];
            let remarks = counts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!(", {count} {what}"));
            format!(
                "Action tree of {} plans{}:\n\n{}",
                plans.len(),
                remarks.collect::<String>(),
                draw(tree, task)
            )
        }
        Event::Outcomes { outcomes, chosen } => {
            let shown = outcomes
                .iter()
                .enumerate()
                .filter(|(index, outcome)| chosen.contains(index) || outcome.plans > 1);
            list(
                "reading",
                shown.map(|(index, outcome)| (chosen.contains(&index), outcome)),
            )
        }
        Event::Decided {
            children, chosen, ..
        } => list(
            "decide",
            children
                .iter()
                .enumerate()
                .map(|(index, child)| (index == *chosen, child)),
        ),
        Event::Step {
            action,
            error: Some(error),
            ..
        } => format!("failed  {action}: {error}"),
        Event::Step {
            action, undo: true, ..
        } => format!("undo    {action}"),
        Event::Step { action, .. } => format!("act     {action}"),
        Event::Corrected { back: 0 } => "correct by deciding again here".into(),
        Event::Corrected { back } => format!("correct by going back (steps to undo: {back})"),
        Event::NotUndone { action } => format!("stays   {action} could not be undone"),
    })
}
