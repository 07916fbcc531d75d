//! The planning methods by name.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::brief::Brief;
use super::iterative::Iterative;
use super::menu::{Coela, MenuPlanner, React, Scored, Tot};
use super::outcome::{GoalPlanner, OutcomePlanner};
use super::progprompt::ProgPrompt;
use super::recipe::Recipe;
use super::tree::TreePlanner;
use super::zero_shot::ZeroShot;
use super::{Agent, Planner, Settings, Stall, Task, Tools};
use crate::lm::Prompt;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// Writes what should become true as a goal program, and lets a solver find the steps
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
        let recipe = Recipe::new(self, settings);
        let brief = Brief::new(tools, recipe.files(), task, agent);
        Ok(match recipe {
            Recipe::Outcome(recipe) => match &task.goals {
                Some(goals) => {
                    Box::new(GoalPlanner::new(Some(brief), recipe.solving, goals, agent)?)
                }
                None => Box::new(OutcomePlanner::read(brief, recipe, agent)?),
            },
            Recipe::Tree(recipe) => Box::new(TreePlanner::sample(brief, recipe, agent)?),
            Recipe::Iterative(recipe) => Box::new(Iterative::new(brief, recipe, agent)?),
            Recipe::ZeroShot(recipe) => Box::new(ZeroShot::write(&brief, recipe, agent)?),
            Recipe::ProgPrompt(recipe) => Box::new(ProgPrompt::write(&brief, recipe, agent)?),
            Recipe::Coela {} => Box::new(MenuPlanner::new(brief, Coela, agent)),
            Recipe::CoelaScored {} => Box::new(MenuPlanner::new(brief, Scored, agent)),
            Recipe::React {} => Box::new(MenuPlanner::new(brief, React::default(), agent)),
            Recipe::Reflexion { stall, discoveries } => {
                let react = React::reflecting(Stall::counting(discoveries, agent), stall);
                Box::new(MenuPlanner::new(brief, react, agent))
            }
            Recipe::Tot {} => Box::new(MenuPlanner::new(brief, Tot, agent)),
        })
    }

    /// The starts of the prompts that all the method's episodes share.
    pub fn openings(self, tools: Tools, settings: &Settings, agent: &Agent) -> Result<Vec<Prompt>> {
        let templates = Recipe::new(self, settings).openings().into_iter();
        templates
            .map(|template| tools.openings(template, agent))
            .flatten_ok()
            .collect()
    }

    /// All that the method is given of the settings, by their names.
    pub fn given(self, settings: &Settings) -> Result<Map<String, Value>> {
        text::to_map(&Recipe::new(self, settings))
    }

    /// The prompt files that it may use.
    pub fn files(self, settings: &Settings) -> Vec<&'static str> {
        Recipe::new(self, settings).files()
    }

    /// Whether it adds [`Task::gold`] to its own plans.
    pub fn takes_gold_plan(self) -> bool {
        matches!(self, Self::Tree | Self::BestFirst)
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
        matches!(self, Self::ZeroShot)
            || !(settings.grammar || self.picks_from_menu() || self == Self::OutcomeTree)
    }
}
