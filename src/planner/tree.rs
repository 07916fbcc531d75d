//! Tree-Planner (Hu et al., ICLR 2024): plan sampling, grounded deciding on the action tree, and correction.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::action_tree::END;
use super::{ActionTree, Agent, Child, Ending, Event, Move, NodeId, Plan, Planner, Prompts, grammar};
use crate::lm::{Embedder, LanguageModel, Prompt, Sampling, probabilities};
use crate::world::{Action, Schema, StepId};

/// The defaults are the paper's, but for the grammar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub samples: usize,
    pub temperature: f32,
    pub top_p: f32,
    /// For each plan.
    pub max_tokens: usize,
    /// Without it, plans are sampled freely and their names are repaired by an [`Embedder`].
    pub grammar: bool,
    pub max_corrections: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { samples: 25, temperature: 0.8, top_p: 0.95, max_tokens: 512, grammar: true, max_corrections: 10 }
    }
}

/// What a planner works with.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub model: &'a dyn LanguageModel,
    pub prompts: &'a Prompts,
    /// Needed only without a grammar.
    pub embedder: Option<&'a dyn Embedder>,
}

impl Tools<'_> {
    /// The start of the prompt that all episodes with these verbs share.
    pub fn opening(&self, schema: &Schema) -> Result<Prompt> {
        self.model.chat(&self.prompts.messages("opening.jinja", json!({ "verbs": schema.verbs, "end": END }))?)
    }
}

pub struct TreePlanner<'a> {
    tools: Tools<'a>,
    settings: &'a Settings,
    /// The variables of the sampling prompt, which every deciding prompt begins with.
    brief: serde_json::Value,
    tree: ActionTree,
    /// From the root to where the agent stands.
    path: Vec<Taken>,
    /// The failures that led back to each fork.
    failures: HashMap<NodeId, Vec<serde_json::Value>>,
    corrections: usize,
}

struct Taken {
    node: NodeId,
    action: Action,
    step: StepId,
}

impl<'a> TreePlanner<'a> {
    /// Samples the plans for `task` and merges them into the action tree.
    pub fn sample(tools: Tools<'a>, settings: &'a Settings, task: &str, seed: u64, agent: &mut Agent) -> Result<Self> {
        let schema = agent.schema();
        let brief = json!({
            "verbs": schema.verbs, "end": END, "rooms": schema.rooms, "objects": schema.objects,
            "start": agent.observe(&[]), "task": task,
        });
        let sampling = Sampling {
            streams: 0..settings.samples,
            seed,
            temperature: settings.temperature,
            top_p: settings.top_p,
            max_tokens: settings.max_tokens,
            grammar: settings.grammar.then(|| grammar(schema)),
            stop: vec![END.into(), "\n\n".into()],
            ..Sampling::default()
        };
        let prompt = tools.model.chat(&tools.prompts.messages("sample.jinja", &brief)?)?;
        let samples = tools.model.sample(&prompt, &sampling)?;
        let (plans, paths): (Vec<_>, Vec<_>) =
            samples.into_iter().map(|sample| Plan::read(sample, schema, tools.embedder)).collect::<Result<_>>()?;
        let tree = ActionTree::new(paths);
        agent.record(Event::Sampled { plans });
        Ok(Self { tools, settings, brief, tree, path: Vec::new(), failures: HashMap::new(), corrections: 0 })
    }

    pub fn tree(&self) -> &ActionTree {
        &self.tree
    }

    fn node(&self) -> NodeId {
        self.path.last().map_or(ActionTree::ROOT, |taken| taken.node)
    }

    /// The valid child whose line the model finds most likely. The model is not asked if there is only one.
    fn decide(&self, agent: &mut Agent) -> Result<Option<(Move, NodeId)>> {
        let children = self.tree.children(self.node());
        if children.len() < 2 {
            return Ok(children.first().copied().cloned());
        }
        let lines: Vec<String> = children.iter().map(|(next, _)| next.to_string()).collect();
        let action =
            |(next, _): &&(Move, NodeId)| if let Move::Act(action) = next { Some(action.clone()) } else { None };
        let mut variables = self.brief.clone();
        variables["history"] = self.path.iter().map(|taken| taken.action.to_string()).collect();
        variables["observation"] = agent.observe(&children.iter().filter_map(action).collect::<Vec<_>>()).into();
        variables["failures"] = self.failures.get(&self.node()).cloned().unwrap_or_default().into();
        variables["children"] = lines.clone().into();
        let prompt = self.tools.model.chat(&self.tools.prompts.messages("decide.jinja", variables)?)?;

        // A verb fixes the number of objects, so no line is the start of another and none needs a terminator.
        let logprobs = self.tools.model.score(&prompt, &lines)?;
        let chosen = (0..lines.len()).min_by(|&a, &b| logprobs[b].total_cmp(&logprobs[a])).context("no scores")?;
        let scored = lines.into_iter().zip(&children).zip(&logprobs).zip(probabilities(&logprobs));
        let scored = scored.map(|(((action, (_, node)), &logprob), probability)| Child {
            action,
            plans: self.tree.plans(*node),
            logprob,
            probability,
        });
        agent.record(Event::Decided { children: scored.collect(), chosen });
        Ok(Some(children[chosen].clone()))
    }

    /// Goes back to the nearest fork with a valid child, where the failure will be shown.
    fn correct(&mut self, failed: NodeId, failure: serde_json::Value, agent: &mut Agent) -> Option<Ending> {
        let Some(fork) = self.tree.invalidate(failed) else { return Some(Ending::OutOfPlans) };
        if self.corrections == self.settings.max_corrections {
            return Some(Ending::OutOfCorrections);
        }
        self.corrections += 1;
        self.failures.entry(fork).or_default().push(failure);
        let abandoned = self.path.split_off(self.path.partition_point(|taken| self.tree.is_valid(taken.node)));
        agent.record(Event::Corrected { back: abandoned.len() });
        abandoned.iter().rev().for_each(|taken| agent.undo(&taken.action, taken.step));
        None
    }
}

impl Planner for TreePlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        Ok(match self.decide(agent)? {
            None if self.path.is_empty() => Some(Ending::OutOfPlans),
            None => Some(Ending::CutOff),
            Some((Move::End, _)) => Some(Ending::Finished),
            Some((Move::Act(action), node)) => match agent.act(&action) {
                Ok(step) => {
                    self.path.push(Taken { node, action, step });
                    None
                }
                Err(failure) => self.correct(node, json!({ "action": action, "reason": failure.0 }), agent),
            },
        })
    }
}
