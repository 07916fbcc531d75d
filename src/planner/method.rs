//! The planning methods by name, and what each depends on.

use anyhow::Result;

use super::brief::Brief;
use super::iterative::{Iterative, Replan};
use super::outcome::{GoalPlanner, OutcomePlanner};
use super::progprompt::ProgPrompt;
use super::tree::TreePlanner;
use super::zero_shot::ZeroShot;
use super::{Agent, Language, Planner, Rule, Settings, Task, Tools, Weights, best_first, deciding};
use crate::lm::Prompt;
use crate::world::Schema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// Samples what should be true at the end, and lets the action table fill in the steps
    OutcomeTree,
    /// Tree-Planner: sampled plans, and grounded deciding on their action tree
    Tree,
    /// The same tree, searched by weights on the children
    BestFirst,
    /// One step a call, with no correction
    Iterative,
    /// Iterative; a failed step is asked for again
    LocalReplan,
    /// Iterative; a failed step starts the task again
    GlobalReplan,
    /// English steps, each translated to the most similar action; open loop
    ZeroShot,
    /// A program with assertions and recovery steps
    Progprompt,
}

impl Method {
    /// Does what the method does before its first step, such as sampling plans.
    pub fn start<'a>(
        self,
        tools: Tools<'a>,
        settings: &'a Settings,
        task: &'a Task,
        agent: &mut Agent,
    ) -> Result<Box<dyn Planner + 'a>> {
        let brief = Brief::new(tools, settings, task, agent);
        Ok(match self {
            Self::OutcomeTree => match &task.goals {
                Some(goals) => Box::new(GoalPlanner::new(Some(brief), settings, goals, agent)?),
                None => Box::new(OutcomePlanner::sample(brief, agent)?),
            },
            Self::Tree => Box::new(TreePlanner::sample(brief, deciding::weigh, agent)?),
            Self::BestFirst => Box::new(TreePlanner::sample(brief, best_first::weigh, agent)?),
            Self::Iterative => Box::new(Iterative::new(brief, None)),
            Self::LocalReplan => Box::new(Iterative::new(brief, Some(Replan::Local))),
            Self::GlobalReplan => Box::new(Iterative::new(brief, Some(Replan::Global))),
            Self::ZeroShot => Box::new(ZeroShot::write(&brief, agent)?),
            Self::Progprompt => Box::new(ProgPrompt::write(&brief, agent)?),
        })
    }

    /// The starts of the prompts that all the method's episodes share.
    pub fn openings(self, tools: Tools, schema: &Schema) -> Result<Vec<Prompt>> {
        let templates: &[_] = match self {
            Self::OutcomeTree => &["outcomes.jinja", "names.jinja"],
            Self::ZeroShot => &["zero-shot.jinja"],
            Self::Progprompt => &["program.jinja"],
            _ => &["opening.jinja"],
        };
        templates.iter().map(|template| tools.opening(template, schema)).collect()
    }

    /// The settings and the prompt files that the method's results depend on.
    pub fn reads(self, settings: &Settings) -> Vec<&'static str> {
        let script = "grammar examples.txt opening.jinja sample.jinja";
        let tree = "samples max_corrections temperature top_p max_tokens gold_plan";
        let parts = match self {
            Self::Tree if matches!(settings.decide, Rule::Text | Rule::TextMean) => {
                vec![script, tree, "decide decide.jinja"]
            }
            Self::Tree => vec![script, tree, "decide letters.jinja"],
            Self::BestFirst => {
                let language = if settings.language == Language::Scored { "language weigh.jinja" } else { "language" };
                match settings.weights {
                    Weights::Environment => vec![script, tree, "weights"],
                    Weights::Language => vec![script, tree, "weights", language],
                    Weights::Hybrid => vec![script, tree, "weights alpha", language],
                }
            }
            Self::OutcomeTree => {
                vec![
                    "samples max_corrections outcome_temperature top_p max_tokens without",
                    "outcomes.jinja names.jinja where.jinja required.jinja",
                ]
            }
            Self::Iterative => vec![script, "max_steps step.jinja"],
            Self::LocalReplan | Self::GlobalReplan => vec![script, "max_steps max_corrections step.jinja"],
            Self::ZeroShot => vec!["max_steps examples.txt zero-shot.jinja"],
            Self::Progprompt => vec!["grammar max_tokens program.jinja"],
        };
        parts.into_iter().flat_map(str::split_whitespace).collect()
    }

    /// Whether [`Tools::embedder`] must be there.
    pub fn embeds(self, settings: &Settings) -> bool {
        matches!(self, Self::ZeroShot | Self::OutcomeTree) || !settings.grammar
    }
}
