//! Tree-Planner (Hu et al., ICLR 2024): plan sampling, the way down the action tree, and correction.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::brief::Brief;
use super::outcome::Assistant;
use super::recipe::{TreeRecipe, Weighing};
use super::{
    ActionTree, Agent, Child, END, Ending, Event, Move, NodeId, Plan, Planner, best, grammar,
};
use super::{best_first, deciding};
use crate::lm::{Sample, Sampling};
use crate::world::Action;

/// A node with several valid children.
pub struct Fork<'a> {
    pub tree: &'a ActionTree,
    pub children: &'a [&'a (Move, NodeId)],
    /// The children as a plan writes them.
    pub lines: Vec<String>,
    /// The steps that the plans go on from, and those of the tree that have been taken.
    pub history: &'a [Action],
    /// Those that led back here.
    pub failures: &'a [Value],
}

pub struct TreePlanner<'a> {
    brief: Brief<'a>,
    assistant: Assistant,
    recipe: TreeRecipe,
    tree: ActionTree,
    /// From the root to where the agent stands.
    path: Vec<NodeId>,
    /// The steps that were taken before the tree was sampled.
    base: usize,
    /// How many of those the prompts leave out.
    untold: usize,
    failures: HashMap<NodeId, Vec<Value>>,
}

impl<'a> TreePlanner<'a> {
    /// Samples the plans and merges them into the action tree.
    pub fn sample(brief: Brief<'a>, recipe: TreeRecipe, agent: &mut Agent) -> Result<Self> {
        let (tree, failures) = (ActionTree::new([]), HashMap::new());
        let mut planner = Self {
            assistant: Assistant::new(recipe.help, agent)?,
            brief,
            recipe,
            tree,
            path: Vec::new(),
            base: 0,
            untold: 0,
            failures,
        };
        planner.grow(agent).map(|()| planner)
    }

    /// A new tree, from where the agent stands.
    fn grow(&mut self, agent: &mut Agent) -> Result<()> {
        let (brief, history) = (&self.brief, agent.history());
        // A house's plan goes on from the steps so far. A world with a menu says all that matters in its state.
        (self.base, self.untold) = (
            history.len(),
            if agent.menu().is_ok() {
                history.len()
            } else {
                0
            },
        );
        let done = &history[self.untold..];
        let sampling = Sampling {
            seed: brief.task.seed,
            grammar: self.recipe.grammar.then(|| grammar(agent.schema())),
            stop: vec![END.into(), "\n\n".into()],
            ..self.recipe.draws.at(self.recipe.temperature)
        };
        let samples = brief.sample(
            agent,
            "sample",
            json!({ "done": done, "start": agent.observe(&[]) }),
            &sampling,
        )?;
        let gold = brief.task.gold.iter().map(|gold| gold.iter().join("\n"));
        let samples = samples.into_iter().chain(gold.map(|text| Sample {
            text,
            finished: true,
            ..Sample::default()
        }));
        let read = |sample| Plan::read(sample, agent.schema(), brief.tools.embedder);
        let (plans, mut paths): (Vec<_>, Vec<_>) = samples.map(read).collect::<Result<_>>()?;
        if brief.task.gold.is_some() {
            // Always listed last, it would be found by any model that favours late letters.
            let place = brief.task.seed as usize % paths.len();
            paths[place..].rotate_right(1);
        }
        (self.tree, self.path, self.failures) =
            (ActionTree::new(paths), Vec::new(), HashMap::new());
        agent.record(Event::Sampled {
            plans,
            tree: self.tree.branches(),
        });
        Ok(())
    }

    /// The valid child with the most weight. Nothing is asked if there is only one.
    fn decide(&self, agent: &mut Agent) -> Result<Option<(Move, NodeId)>> {
        let node = self.path.last().copied().unwrap_or(ActionTree::ROOT);
        let children = self.tree.children(node);
        if children.len() < 2 {
            return Ok(children.first().copied().cloned());
        }
        let history = agent.history();
        let fork = Fork {
            history: &history[self.untold..],
            tree: &self.tree,
            children: &children,
            lines: children.iter().map(|(next, _)| next.to_string()).collect(),
            failures: self.failures.get(&node).map_or(&[], Vec::as_slice),
        };
        // The children's weights sum to 1. There is one list for each order that they were shown in.
        let orders = match self.recipe.weighing {
            Weighing::Deciding { decide } => deciding::weigh(&self.brief, decide, &fork, agent)?,
            Weighing::BestFirst(guidance) => {
                vec![best_first::weigh(&self.brief, guidance, &fork, agent)?]
            }
        };
        let mean = |child: usize| {
            orders.iter().map(|weights| weights[child]).sum::<f64>() / orders.len() as f64
        };
        let weights: Vec<_> = (0..children.len()).map(mean).collect();
        let (chosen, flipped) = (
            best(&weights),
            !orders.iter().map(|weights| best(weights)).all_equal(),
        );

        let weighed = itertools::izip!(fork.lines, &children, weights).map(
            |(action, (_, node), probability)| Child {
                action,
                plans: self.tree.plans(*node),
                probability,
            },
        );
        let path = history[self.base..]
            .iter()
            .map(ToString::to_string)
            .collect();
        let flipped = (orders.len() > 1).then_some(flipped);
        agent.record(Event::Decided {
            path,
            children: weighed.collect(),
            chosen,
            flipped,
        });
        Ok(Some(children[chosen].clone()))
    }

    /// Goes back to the nearest fork with a valid child, where the failure will be shown.
    fn correct(&mut self, failed: NodeId, failure: Value, agent: &mut Agent) -> Option<Ending> {
        let Some(fork) = self.tree.invalidate(failed) else {
            return Some(Ending::OutOfPlans);
        };
        self.failures.entry(fork).or_default().push(failure);
        self.path.retain(|&node| self.tree.is_valid(node));
        (!agent.correct(self.base + self.path.len(), self.recipe.max_corrections))
            .then_some(Ending::OutOfCorrections)
    }
}

impl Planner for TreePlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let ending = match self.decide(agent)? {
            None if self.path.is_empty() => Some(Ending::OutOfPlans),
            None => Some(Ending::CutOff),
            Some((Move::End, _)) => Some(Ending::Finished),
            Some((Move::Act(action), node)) => match self.assistant.act(&action, agent)? {
                Ok(()) => {
                    self.path.push(node);
                    None
                }
                Err(failure) => self.correct(
                    node,
                    json!({ "action": action, "reason": failure.0 }),
                    agent,
                ),
            },
        };
        // A world with a menu goes on after a plan, so the tree is regrown at the price of a correction.
        if ending.is_none() || agent.is_over() || agent.menu().is_err() {
            return Ok(ending);
        }
        if !agent.correct(agent.steps().count(), self.recipe.max_corrections) {
            return Ok(Some(Ending::OutOfCorrections));
        }
        self.brief.task.reseed();
        self.grow(agent).map(|()| None)
    }
}
