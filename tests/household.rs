//! The built-in houses, suites and example plans.

mod support {
    pub mod gold;
}

use std::collections::BTreeSet;

use support::gold::run_gold;
use tree_planner::{
    experiment::suites::household::{Entry, HouseholdSuite},
    world::{
        Action, Environment,
        virtualhome::{DEFAULT_HOUSE, Graph, Household, house, house_names, verbs},
    },
};

fn entries(suite: &str) -> Vec<Entry> {
    HouseholdSuite::load(suite, None)
        .unwrap()
        .entries()
        .to_vec()
}

fn tasks(suite: &str) -> BTreeSet<String> {
    entries(suite).into_iter().map(|entry| entry.task).collect()
}

/// Each example's task and plan.
fn examples() -> Vec<(String, Vec<Action>)> {
    let text = include_str!("../prompts/examples.txt");
    let example = |block: &str| {
        let mut lines = block.lines();
        (
            lines.next().unwrap().trim().into(),
            lines.filter_map(|line| parse(line.trim())).collect(),
        )
    };
    text.split("Task:").skip(1).map(example).collect()
}

fn parse(line: &str) -> Option<Action> {
    (!line.is_empty()).then(|| Action::parse(line, &verbs()).unwrap())
}

#[test]
fn gold_succeeds_on_every_entry() {
    entries("household")
        .iter()
        .chain(&entries("household-dev"))
        .for_each(run_gold);
}

#[test]
fn the_splits_are_large_and_share_no_task() {
    let (test, dev) = (tasks("household"), tasks("household-dev"));
    assert!(test.len() >= 35 && dev.len() >= 12);
    assert!(test.is_disjoint(&dev));
    assert!(
        examples()
            .iter()
            .all(|(task, _)| !test.contains(task) && !dev.contains(task))
    );
}

#[test]
fn the_test_split_spans_houses_and_lengths() {
    let entries = entries("household");
    assert_eq!(
        entries
            .iter()
            .map(|entry| entry.house.as_str())
            .collect::<BTreeSet<_>>(),
        house_names().into()
    );
    let lengths: BTreeSet<_> = entries
        .iter()
        .map(|entry| entry.gold().unwrap().actions().len())
        .collect();
    assert_eq!(lengths.first(), Some(&1));
    assert!(lengths.last() > Some(&15));
    assert!(
        entries
            .iter()
            .any(|entry| entry.id == "throw_away_the_newspaper@cottage")
    );
}

#[test]
fn the_fixed_examples_run_in_the_default_house() {
    for (task, plan) in examples().into_iter().take(4) {
        let mut household = Household::new(&house(DEFAULT_HOUSE).unwrap()).unwrap();
        assert!((4..=9).contains(&plan.len()), "{task}");
        for action in plan {
            assert_eq!(household.step(&action).err(), None, "{task}: {action}");
        }
    }
}

#[test]
fn a_reference_plan_can_be_undone_and_run_again() {
    for entry in entries("household") {
        let (mut household, plan) = (entry.household().unwrap(), entry.gold().unwrap().actions());
        // Nothing unpours or soils.
        if plan
            .iter()
            .any(|action| ["Pour", "Wash", "Wipe"].contains(&action.verb.as_str()))
        {
            continue;
        }
        let start = household.observe(&[]);
        for _ in 0..2 {
            let steps: Vec<_> = plan
                .iter()
                .map(|action| household.step(action).expect(&entry.id))
                .collect();
            assert!(entry.score(&household).sr, "{}", entry.id);
            for step in steps.into_iter().rev() {
                for action in household.inverse(step).expect(&entry.id) {
                    household.step(&action).expect(&entry.id);
                }
            }
            assert_eq!(
                (entry.score(&household).gcr, &household.observe(&[])),
                (0.0, &start),
                "{}",
                entry.id
            );
        }
    }
}

/// Everything a planner learns by trying a plan backwards, which mostly fails, then forwards, then undoing it.
fn transcript(graph: &Graph, plan: &[Action]) -> String {
    let mut household = Household::new(graph).unwrap();
    let (mut lines, mut steps) = (vec![format!("{:?}", household.schema())], Vec::new());
    for action in plan.iter().rev().chain(plan) {
        let outcome = household.step(action);
        lines.push(format!(
            "{outcome:?} {} {}",
            household.observe(plan),
            household.progress()
        ));
        steps.extend(outcome);
    }
    lines.extend(
        steps
            .into_iter()
            .map(|step| format!("{:?}", household.inverse(step))),
    );
    lines.join("\n")
}

#[test]
fn nothing_a_planner_learns_depends_on_node_ids() {
    let graph = house(DEFAULT_HOUSE).unwrap();
    let mut renumbered = graph.clone();
    let ends = renumbered
        .edges
        .iter_mut()
        .flat_map(|edge| [&mut edge.from_id, &mut edge.to_id]);
    renumbered
        .nodes
        .iter_mut()
        .map(|node| &mut node.id)
        .chain(ends)
        .for_each(|id| *id = *id * 7 + 5000);
    for entry in entries("household")
        .iter()
        .filter(|entry| entry.house == DEFAULT_HOUSE)
    {
        let plan = entry.gold().unwrap().actions();
        assert_eq!(transcript(&graph, &plan), transcript(&renumbered, &plan));
    }
}

#[test]
fn the_terse_tasks_are_no_test_tasks() {
    let terse = tasks("household-terse");
    assert!(terse.len() >= 30 && terse.is_disjoint(&tasks("household")));
}
