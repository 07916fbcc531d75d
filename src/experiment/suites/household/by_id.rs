//! The JSON format `virtualhome-suite/1`, whose goals name node ids. Other keys are ignored, unless they look like slips.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::goal::Goal;
use super::houses::Houses;
use super::{Contents, Entry, Limits, Script, Unscored, slips};
use crate::text;
use crate::world::virtualhome::{
    Fact, Graph, Relation, Setup, Simulator, State, parse_steps, verbs,
};
use crate::world::{Line, class_name};

pub const FORMAT: &str = "virtualhome-suite/1";
pub const MET_AT_START: &str = "all its goals hold at the start";

#[derive(Deserialize, Serialize)]
pub struct SuiteFile {
    pub format: Option<String>,
    pub name: Option<String>,
    /// Whether planners are told the entries' descriptions.
    #[serde(default)]
    pub show_descriptions: bool,
    #[serde(default)]
    pub limits: Limits,
    pub unscored: Option<Vec<Unscored>>,
    pub entries: Vec<EntryFile>,
    /// Houses by name, which then need no file.
    #[serde(default)]
    pub graphs: BTreeMap<String, Graph>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct EntryFile {
    pub id: String,
    pub task: String,
    pub description: Option<String>,
    pub scene: String,
    pub group: Option<String>,
    pub setup: Option<Setup>,
    pub goals: Vec<GoalFile>,
    /// Whether its goals test the graph's edges as they stand, as EAI's do.
    #[serde(default)]
    pub literal_goals: bool,
    pub program: Option<Vec<String>>,
    pub program_bound: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum GoalFile {
    State {
        id: u32,
        state: State,
    },
    Relation {
        from_id: u32,
        relation: Relation,
        to_id: u32,
        also: Option<Vec<Relation>>,
    },
    Action {
        verbs: Vec<String>,
    },
    /// So many things of a class are on or in the target, which is one object of its class for all of an entry's goals.
    AtTarget {
        class: String,
        relation: Relation,
        target: String,
        count: usize,
    },
    /// That same object is in a state.
    TargetState {
        target: String,
        state: State,
    },
}

pub(super) fn parse(text: &str, houses: &Houses) -> Result<Contents> {
    let file: SuiteFile =
        serde_json::from_str(text).with_context(|| format!("it is not in the format {FORMAT}"))?;
    text::check_format(file.format.as_deref().unwrap_or(FORMAT), &[FORMAT])?;
    text::refuse_repeated_keys(text)?;
    let written = serde_json::from_str(text)?;
    slips::refuse(&written, &file)?;
    let is_older_import = slips::is_older_import(&written);
    let mut unscored = file.unscored.unwrap_or_default();
    let mut scenes = file.graphs;
    let mut entries = Vec::new();
    for entry in &file.entries {
        if !scenes.contains_key(&entry.scene) {
            scenes.insert(entry.scene.clone(), houses.load(&entry.scene)?);
        }
        let scene = &scenes[&entry.scene];
        let context = || format!("entry {}", entry.id);
        if let Some(setup) = entry.setup.as_ref().filter(|_| !is_older_import) {
            setup.check_ids(scene).with_context(context)?;
        }
        let built = entry.build(scene).with_context(context)?;
        if built.is_met_at_start().with_context(context)? {
            unscored.push(Unscored {
                id: built.id,
                reason: MET_AT_START.into(),
            });
            continue;
        }
        entries.push(Entry {
            description: built.description.filter(|_| file.show_descriptions),
            limits: file.limits,
            ..built
        });
    }
    ensure!(
        !entries.is_empty() || file.entries.is_empty(),
        "no entry can be scored, since for each, {MET_AT_START}"
    );
    Ok(Contents {
        name: file.name,
        entries,
        unscored,
    })
}

impl EntryFile {
    pub fn build(&self, scene: &Graph) -> Result<Entry> {
        let start = scene
            .patched(self.setup.as_ref().unwrap_or(&Setup::default()))?
            .completed(None)?;
        let house = Simulator::new(&start)?;
        let mut goals_by_target = Vec::new();
        for target in self.targets(&start)? {
            goals_by_target.push(self.goals(target, &start, &house)?);
        }
        let gold = self.gold(&start).context("its program")?;
        Ok(Entry {
            id: self.id.clone(),
            task: self.task.clone(),
            description: self.description.clone(),
            house: self.scene.clone(),
            group: self.group.clone(),
            start,
            goals: goals_by_target.remove(0),
            other_targets: goals_by_target,
            actions: self.actions()?,
            gold,
            ..Entry::default()
        })
    }

    /// The objects that may serve as the target. Where no goal has one, any single number does.
    fn targets(&self, start: &Graph) -> Result<Vec<u32>> {
        let classes = self.goals.iter().filter_map(|goal| match goal {
            GoalFile::AtTarget { target, .. } | GoalFile::TargetState { target, .. } => {
                Some(class_name(target))
            }
            _ => None,
        });
        let class = match &classes.unique().collect_vec()[..] {
            [] => return Ok(vec![0]),
            [class] => class.clone(),
            classes => bail!("its goals have several targets: {}", classes.join(", ")),
        };
        let ids = start.ids_of(&class).collect_vec();
        ensure!(!ids.is_empty(), "the house has no {class} for its goals");
        Ok(ids)
    }

    fn goals(&self, target: u32, start: &Graph, house: &Simulator) -> Result<Vec<Goal>> {
        let mut goals = Vec::new();
        for goal in &self.goals {
            let new = match goal {
                GoalFile::State { id, state } => {
                    vec![Goal::exact(Fact::State(*id, *state), &[], start, house)?]
                }
                GoalFile::Relation {
                    from_id,
                    relation,
                    to_id,
                    also,
                } => {
                    let fact = Fact::Edge(*from_id, *relation, *to_id);
                    let also = also.as_deref().unwrap_or_default();
                    vec![Goal::exact(fact, also, start, house)?]
                }
                GoalFile::AtTarget {
                    class,
                    relation,
                    count,
                    ..
                } => Goal::at_target(&class_name(class), *relation, target, *count, start)?,
                GoalFile::TargetState { state, .. } => {
                    vec![Goal::only(Fact::State(target, *state), house)]
                }
                GoalFile::Action { .. } => Vec::new(),
            };
            if !new.iter().any(|goal| goals.contains(goal)) {
                goals.extend(new);
            }
        }
        if self.literal_goals {
            goals = goals.into_iter().map(|goal| goal.literal(house)).collect();
        }
        Ok(goals)
    }

    fn actions(&self) -> Result<Vec<Vec<String>>> {
        let mut actions = Vec::new();
        for goal in &self.goals {
            if let GoalFile::Action { verbs } = goal {
                ensure!(
                    !verbs.is_empty(),
                    "a goal that requires an action needs at least one verb"
                );
                actions.push(verbs.iter().map(|name| verb(name)).try_collect()?);
            }
        }
        Ok(actions)
    }

    fn gold(&self, start: &Graph) -> Result<Option<Script>> {
        let text = |program: &Option<Vec<String>>| {
            let steps = program.as_ref().filter(|steps| !steps.is_empty());
            steps.map(|steps| steps.join("\n"))
        };
        if let Some(text) = text(&self.program_bound) {
            let lines = parse_steps(&text)?.into_iter().map(Line::by_id).collect();
            return Ok(Some(Script { lines }));
        }
        text(&self.program)
            .map(|text| Script::parse(&text, start))
            .transpose()
    }
}

/// A verb in the spelling of the action table.
fn verb(name: &str) -> Result<String> {
    let known = verbs()
        .into_iter()
        .find(|verb| verb.name.eq_ignore_ascii_case(name.trim()));
    Ok(known
        .with_context(|| format!("a goal requires the verb \"{name}\", which does not exist"))?
        .name)
}

impl GoalFile {
    /// Leniently, the other hand will do, and so will `on` for `in`.
    pub fn relation(from_id: u32, relation: Relation, to_id: u32) -> Self {
        let pairs = [
            [Relation::HoldsLh, Relation::HoldsRh],
            [Relation::On, Relation::Inside],
        ];
        let also = pairs
            .into_iter()
            .filter(|pair| pair.contains(&relation))
            .flatten()
            .filter(|&other| other != relation);
        Self::Relation {
            from_id,
            relation,
            to_id,
            also: Some(also.collect()),
        }
    }
}
