//! An episode's action trees, with what became of each node.

use serde::Serialize;

use crate::planner::{Branch, END, Event};
use crate::world::without_node_ids;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub branch: Branch,
    /// At the first decision of its fork, where those of all the children sum to 1.
    pub probability: Option<f64>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Untried,
    Taken,
    Failed,
    /// Taken, and then backtracked over.
    Undone,
}

/// One tree for each time that plans were sampled. `finished` says that the episode reached the end of a plan.
pub fn trees(events: &[Event], finished: bool) -> Vec<Vec<Node>> {
    let (mut trees, mut at) = (Vec::<Vec<Node>>::new(), None);
    let child = |tree: &[Node], at, step: &str| {
        tree.iter()
            .position(|node| node.branch.parent == at && node.branch.step == step)
    };
    for event in events {
        match (event, trees.last_mut()) {
            (Event::Sampled { tree, .. }, _) => {
                let node = |branch: &Branch| Node {
                    branch: branch.clone(),
                    probability: None,
                    fate: Fate::Untried,
                };
                trees.push(tree.iter().map(node).collect());
                at = None;
            }
            (Event::Decided { children, .. }, Some(tree)) => {
                for weighed in children {
                    if let Some(node) = child(tree, at, &weighed.action) {
                        tree[node].probability.get_or_insert(weighed.probability);
                    }
                }
            }
            (
                Event::Step {
                    action,
                    error,
                    undo: false,
                    ..
                },
                Some(tree),
            ) => {
                if let Some(node) = child(tree, at, &without_node_ids(action)) {
                    (tree[node].fate, at) = if error.is_none() {
                        (Fate::Taken, Some(node))
                    } else {
                        (Fate::Failed, at)
                    };
                }
            }
            (Event::Corrected { back }, Some(tree)) => {
                for _ in 0..*back {
                    let Some(node) = at.and_then(|node| tree.get_mut(node)) else {
                        break;
                    };
                    (node.fate, at) = (Fate::Undone, node.branch.parent);
                }
            }
            _ => {}
        }
    }
    if let Some(tree) = trees.last_mut().filter(|_| finished)
        && let Some(end) = child(tree, at, END)
    {
        tree[end].fate = Fate::Taken;
    }
    trees
}

#[cfg(test)]
mod tests {
    use super::Fate::*;
    use super::*;

    #[test]
    fn a_backtrack_marks_the_failed_and_the_undone_steps() {
        let nodes = [
            (None, "a"),
            (None, "b"),
            (Some(0), "c"),
            (Some(1), END),
            (Some(1), "c"),
        ];
        let tree = nodes
            .map(|(parent, step)| Branch {
                parent,
                step: step.into(),
                plans: 1,
            })
            .into();
        let step = |action: &str, fails: bool, undo| Event::Step {
            action: action.into(),
            error: fails.then(String::new),
            undo,
            observation: None,
        };
        let events = [
            Event::Sampled {
                plans: Vec::new(),
                tree,
            },
            step("a", false, false),
            step("c", true, false),
            Event::Corrected { back: 1 },
            step("b", false, true),
            step("b", false, false),
        ];
        let fates: Vec<_> = trees(&events, true)[0]
            .iter()
            .map(|node| node.fate)
            .collect();
        assert_eq!(fates, [Undone, Taken, Failed, Taken, Untried]);
    }
}
