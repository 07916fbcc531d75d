//! The planning methods by name, and what each depends on.

use anyhow::Result;

use super::brief::Brief;
use super::iterative::{Iterative, Replan};
use super::menu::{Coela, MenuPlanner, React, Scored, Tot};
use super::outcome::{GoalPlanner, OutcomePlanner};
use super::progprompt::ProgPrompt;
use super::tree::TreePlanner;
use super::zero_shot::ZeroShot;
use super::{
    Agent, Language, Planner, Rule, Settings, Stall, Task, Tools, Weights, best_first, deciding,
};
use crate::lm::Prompt;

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
    /// CoELA: reasons about a menu, and then names an entry
    Coela,
    /// Scores the menu from the same facts as `qd`, with no policy
    CoelaScored,
    /// A thought, and then a choice from the menu
    React,
    /// ReAct that draws a lesson from each stall
    Reflexion,
    /// Tree of Thoughts on the menu, three wide and two deep
    Tot,
}

impl Method {
    /// Does what the method does before its first step, such as sampling plans.
    pub fn start<'a>(
        self,
        tools: Tools<'a>,
        settings: &'a Settings,
        task: &Task,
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
            Self::Coela => Box::new(MenuPlanner::new(brief, Coela, agent)),
            Self::CoelaScored => Box::new(MenuPlanner::new(brief, Scored, agent)),
            Self::React => Box::new(MenuPlanner::new(brief, React::default(), agent)),
            Self::Reflexion => Box::new(MenuPlanner::new(
                brief,
                React::reflecting(Stall::new(settings, agent)),
                agent,
            )),
            Self::Tot => Box::new(MenuPlanner::new(brief, Tot, agent)),
        })
    }

    /// The starts of the prompts that all the method's episodes share.
    pub fn openings(self, tools: Tools, agent: &Agent) -> Result<Vec<Prompt>> {
        let templates: &[_] = match self {
            Self::OutcomeTree => &["outcomes.jinja", "steps.jinja", "names.jinja"],
            Self::ZeroShot => &["zero-shot.jinja"],
            Self::Progprompt => &["program.jinja"],
            Self::Coela => &["coela.jinja"],
            _ if self.picks_from_menu() => &["briefing.jinja"],
            _ => &["opening.jinja"],
        };
        templates
            .iter()
            .map(|template| tools.opening(template, agent))
            .collect()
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
                let language = if settings.language == Language::Scored {
                    "language weigh.jinja"
                } else {
                    "language"
                };
                match settings.weights {
                    Weights::Environment => vec![script, tree, "weights"],
                    Weights::Language => vec![script, tree, "weights", language],
                    Weights::Hybrid => vec![script, tree, "weights alpha", language],
                }
            }
            Self::OutcomeTree => {
                vec![
                    "samples max_corrections outcome_temperature top_p max_tokens without",
                    "outcomes.jinja steps.jinja names.jinja where.jinja required.jinja",
                ]
            }
            Self::Iterative => vec![script, "max_steps step.jinja"],
            Self::LocalReplan | Self::GlobalReplan => {
                vec![script, "max_steps max_corrections step.jinja"]
            }
            Self::ZeroShot => vec!["max_steps examples.txt zero-shot.jinja"],
            Self::Progprompt => vec!["grammar max_tokens program.jinja"],
            Self::Coela => vec!["coela.jinja coela-answer.jinja"],
            Self::CoelaScored => vec!["briefing.jinja menu.jinja"],
            Self::React => vec!["briefing.jinja situation.jinja react.jinja"],
            Self::Reflexion => {
                vec!["briefing.jinja situation.jinja react.jinja reflect.jinja stall discoveries"]
            }
            Self::Tot => vec!["briefing.jinja situation.jinja tot.jinja"],
        };
        parts.into_iter().flat_map(str::split_whitespace).collect()
    }

    /// Such methods need [`Environment::menu`](crate::world::Environment::menu), and the others a schema with verbs.
    pub fn picks_from_menu(self) -> bool {
        matches!(
            self,
            Self::Coela | Self::CoelaScored | Self::React | Self::Reflexion | Self::Tot
        )
    }

    /// Whether [`Tools::embedder`] must be there.
    pub fn embeds(self, settings: &Settings) -> bool {
        matches!(self, Self::ZeroShot | Self::OutcomeTree)
            || !(settings.grammar || self.picks_from_menu())
    }
}
