//! The solver: best-first search over believed facts, guided by relaxed plans (Hoffmann and Nebel 2001).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Domain, Fact, Knowledge, Literal, Step};

/// A search that has met this many states gives up.
const MAX_STATES: usize = 200_000;

#[derive(Clone, Copy)]
pub struct Solver<'a> {
    pub domain: &'a Domain,
    pub knowledge: &'a Knowledge,
    /// No step may make one of these true.
    pub forbidden: &'a [Literal],
    /// Steps that have been tried and have failed.
    pub failed: &'a [Step],
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub cost: usize,
}

/// A fact's position in a [`State`], and a value for it.
type Assignment = (usize, bool);

/// The value of each fact that a goal or a precondition is about.
type State = Vec<bool>;

/// A step in terms of a [`State`].
struct Transition {
    needs: Vec<Assignment>,
    effects: Vec<Assignment>,
    cost: usize,
}

struct Node {
    state: State,
    cost: usize,
    /// The node before it, and the step from there.
    parent: Option<(usize, usize)>,
}

impl<'a> Solver<'a> {
    pub fn new(domain: &'a Domain, knowledge: &'a Knowledge) -> Self {
        Self {
            domain,
            knowledge,
            forbidden: &[],
            failed: &[],
        }
    }

    /// Steps after which all the goals hold. There are none if they hold already.
    pub fn solve(&self, goals: &[Literal]) -> Option<Plan> {
        let steps = self.relevant_steps(goals);
        let conditions = steps.iter().flat_map(|step| &step.needs).chain(goals);
        let facts = conditions
            .map(|literal| &literal.fact)
            .sorted()
            .dedup()
            .collect_vec();
        let transition = |step: &Step| Transition {
            needs: assignments(&step.needs, &facts),
            effects: assignments(step.effects(), &facts),
            cost: step.cost(self.knowledge),
        };
        let transitions = steps.iter().map(transition).collect_vec();
        let start = facts
            .iter()
            .map(|&fact| self.knowledge.facts.contains(fact));
        let path = search(start.collect(), &assignments(goals, &facts), &transitions)?;
        Some(Plan {
            cost: path.iter().map(|&step| transitions[step].cost).sum(),
            steps: path.iter().map(|&step| steps[step].clone()).collect(),
        })
    }

    /// Whether the goal is one that some step achieves, and can be made to hold.
    pub fn is_reachable(&self, goal: &Literal) -> bool {
        self.obstacle(goal).is_none() && self.solve(std::slice::from_ref(goal)).is_some()
    }

    pub(super) fn allows(&self, step: &Step) -> bool {
        let is_same = |other: &Step| other.verb == step.verb && other.args == step.args;
        let is_forbidden = step.effects().any(|effect| self.forbidden.contains(effect));
        !is_forbidden && !self.failed.iter().any(is_same)
    }
}

/// What literals say of the sorted `facts`.
fn assignments<'a>(
    literals: impl IntoIterator<Item = &'a Literal>,
    facts: &[&Fact],
) -> Vec<Assignment> {
    let mut assignments = Vec::new();
    for Literal { fact, is_positive } in literals {
        let first = facts.partition_point(|&other| other < fact);
        let covered = (first..facts.len()).take_while(|&at| fact.covers(facts[at]));
        assignments.extend(covered.map(|at| (at, *is_positive)));
    }
    assignments
}

fn satisfies(state: &State, conditions: &[Assignment]) -> bool {
    conditions.iter().all(|&(fact, value)| state[fact] == value)
}

/// The transitions that lead from `start` to the goal.
fn search(start: State, goal: &[Assignment], transitions: &[Transition]) -> Option<Vec<usize>> {
    let distance = estimate(&start, goal, transitions)?;
    // Among equals the node nearer the goal comes first, and then the older one.
    let mut frontier = BinaryHeap::from([Reverse((distance, distance, 0))]);
    let mut expanded = FxHashSet::default();
    let mut nodes = vec![Node {
        state: start,
        cost: 0,
        parent: None,
    }];
    while let Some(Reverse((_, _, at))) = frontier.pop()
        && nodes.len() < MAX_STATES
    {
        if satisfies(&nodes[at].state, goal) {
            return Some(path_to(at, &nodes));
        }
        if !expanded.insert(nodes[at].state.clone()) {
            continue;
        }
        for (step, transition) in transitions.iter().enumerate() {
            if !satisfies(&nodes[at].state, &transition.needs) {
                continue;
            }
            let mut state = nodes[at].state.clone();
            for &(fact, value) in &transition.effects {
                state[fact] = value;
            }
            if !expanded.contains(&state)
                && let Some(distance) = estimate(&state, goal, transitions)
            {
                let cost = nodes[at].cost + transition.cost;
                let parent = Some((at, step));
                frontier.push(Reverse((cost + distance, distance, nodes.len())));
                nodes.push(Node {
                    state,
                    cost,
                    parent,
                });
            }
        }
    }
    None
}

fn path_to(end: usize, nodes: &[Node]) -> Vec<usize> {
    let links = std::iter::successors(nodes[end].parent, |&(parent, _)| nodes[parent].parent);
    let mut path = links.map(|(_, step)| step).collect_vec();
    path.reverse();
    path
}

/// The cheapest known way to an assignment, if no step spoiled anything.
#[derive(Clone, Copy)]
struct Support {
    cost: usize,
    /// The last step. What holds already has none.
    step: Option<usize>,
}

/// For each fact, the supports of its being false and of its being true.
type Supports = Vec<[Option<Support>; 2]>;

fn supports(state: &State, transitions: &[Transition]) -> Supports {
    let mut supports: Supports = vec![[None; 2]; state.len()];
    for (fact, &value) in state.iter().enumerate() {
        supports[fact][usize::from(value)] = Some(Support {
            cost: 0,
            step: None,
        });
    }
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        // Steps were found from the goal backwards, so this order settles in few rounds.
        for (step, transition) in transitions.iter().enumerate().rev() {
            let cost_of =
                |&(fact, value): &Assignment| Some(supports[fact][usize::from(value)]?.cost);
            let Some(before) = transition.needs.iter().map(cost_of).sum::<Option<usize>>() else {
                continue;
            };
            let cost = before + transition.cost;
            for &(fact, value) in &transition.effects {
                let support = &mut supports[fact][usize::from(value)];
                if support.is_none_or(|support| cost < support.cost) {
                    *support = Some(Support {
                        cost,
                        step: Some(step),
                    });
                    has_changed = true;
                }
            }
        }
    }
    supports
}

/// The cost of a plan for the goal if no step spoiled anything. `None` proves that there is no plan.
fn estimate(state: &State, goal: &[Assignment], transitions: &[Transition]) -> Option<usize> {
    let supports = supports(state, transitions);
    let mut plan = FxHashSet::default();
    let mut wanted = goal.to_vec();
    while let Some((fact, value)) = wanted.pop() {
        if let Some(step) = supports[fact][usize::from(value)]?.step
            && plan.insert(step)
        {
            wanted.extend(&transitions[step].needs);
        }
    }
    Some(plan.iter().map(|&step| transitions[step].cost).sum())
}
