//! The labelled mode in which the goals are shown. Nothing is left to guess but the object of a required action.

use std::vec;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::errand::{Effort, Errand, Memory, Stop, first};
use crate::planner::brief::Brief;
use crate::planner::english::say;
use crate::planner::similar::rank;
use crate::planner::{Agent, Ending, Goals, Planner, Settings};
use crate::world::{Action, Object};

/// The most actions that the model chooses among.
const CHOICES: usize = 8;

pub struct GoalPlanner<'a> {
    /// `None` for the action table alone.
    brief: Option<Brief<'a>>,
    settings: &'a Settings,
    memory: Memory,
    /// Each goal as the actions that would meet it, the best first.
    agenda: vec::IntoIter<Vec<Action>>,
}

impl<'a> GoalPlanner<'a> {
    pub(in crate::planner) fn new(
        brief: Option<Brief<'a>>,
        settings: &'a Settings,
        goals: &Goals,
        agent: &mut Agent,
    ) -> Result<Self> {
        let verbs = agent.schema().verbs.clone();
        let order = |action: &Action| {
            let verb = verbs.iter().find(|verb| verb.name == action.verb);
            verb.and_then(|verb| verb.effect.as_ref())
                .map_or(u8::MAX, |effect| effect.order)
        };
        let facts = goals
            .facts
            .iter()
            .sorted_by_key(|action| order(action))
            .map(|action| vec![action.clone()])
            .collect_vec();
        let required = goals
            .actions
            .iter()
            .map(|verbs| candidates(verbs, goals, brief.as_ref(), agent));
        // A required action may need the facts, as sleeping needs lying, or spoil them, as walking to the cat does.
        let agenda = [
            facts.clone(),
            required.try_collect()?,
            if goals.actions.is_empty() {
                Vec::new()
            } else {
                facts
            },
        ];
        Ok(Self {
            brief,
            settings,
            memory: Memory::default(),
            agenda: agenda.concat().into_iter(),
        })
    }

    /// What the action table reaches with no model at all.
    pub fn without_model(settings: &'a Settings, goals: &Goals, agent: &mut Agent) -> Result<Self> {
        Self::new(None, settings, goals, agent)
    }
}

/// Actions with one of the `verbs`: on the goals' own objects if they will do, and else on any in the house.
fn candidates(
    verbs: &[String],
    goals: &Goals,
    brief: Option<&Brief>,
    agent: &mut Agent,
) -> Result<Vec<Action>> {
    let schema = agent.schema().clone();
    let on = |objects: &[Object]| {
        let verbs = schema
            .verbs
            .iter()
            .filter(|verb| verbs.contains(&verb.name));
        let actions = verbs.flat_map(|verb| {
            let suited = (0..verb.arity).map(|at| {
                objects
                    .iter()
                    .filter(|x| agent.affords(&verb.name, at, &x.class))
                    .cloned()
                    .collect_vec()
            });
            suited
                .multi_cartesian_product()
                .map(|args| Action {
                    verb: verb.name.clone(),
                    args,
                })
                .collect_vec()
        });
        actions
            .filter(|action| action.args.iter().all_unique())
            .collect_vec()
    };
    let mut actions = on(&goals
        .facts
        .iter()
        .flat_map(|action| action.args.clone())
        .unique()
        .collect_vec());
    if actions.is_empty() {
        let mut classes = schema.objects.iter().collect_vec();
        if let Some(brief) = brief {
            let ranked = rank(
                brief.tools.embedder()?,
                &brief.task.name,
                classes,
                ToString::to_string,
            )?;
            classes = ranked.into_iter().map(|(class, _)| class).collect();
        }
        let position = |action: &Action| {
            action
                .args
                .iter()
                .filter_map(|x| classes.iter().position(|class| **class == x.class))
                .max()
        };
        actions = on(&classes.iter().map(|class| first(class)).collect_vec());
        actions.sort_by_cached_key(position);
    }
    actions.truncate(CHOICES);
    let Some(brief) = brief.filter(|_| actions.len() > 1) else {
        return Ok(actions);
    };
    brief.rank(agent, "required", json!({}), actions, |action| {
        format!(" {}.", say(action, &schema.verbs))
    })
}

impl Planner for GoalPlanner<'_> {
    fn advance(&mut self, agent: &mut Agent) -> Result<Option<Ending>> {
        let Some(actions) = self.agenda.next() else {
            return Ok(Some(Ending::Finished));
        };
        for action in actions {
            let (brief, settings) = (self.brief.as_ref(), self.settings);
            match (Errand {
                brief,
                settings,
                agent,
                memory: &mut self.memory,
                effort: Effort::Thorough,
            })
            .carry_out(&action)
            {
                Ok(()) | Err(Stop::AlreadyTrue) => break,
                Err(Stop::Impossible(reason)) => agent.note(format!("gave up {action}: {reason}")),
                Err(Stop::OutOfCorrections) => return Ok(Some(Ending::OutOfCorrections)),
                Err(Stop::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }
}
