//! Scripts, and the record of what each of their steps did.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;

use super::{
    Graph, Household, Relation, Simulator, State, edges::Edge, household::Attempt,
    rules::script_verbs,
};
use crate::text::unix_lines;
use crate::world::{Action, Line, Object, without_remark};

/// Far above any household task.
const MAX_STEPS: usize = 100_000;

/// Reads a script or a VirtualHome program file, whose title and description are passed over.
pub fn parse_script(text: &str) -> Result<Vec<Line>> {
    let steps = parse_from(text, heading(text))?;
    ensure!(
        !steps.is_empty(),
        "there are no steps; write one a line, as in [Walk] <table> (1)"
    );
    Ok(steps)
}

/// Reads one step a line. Only blank lines and remarks after `#` are passed over.
pub fn parse_steps(text: &str) -> Result<Vec<Line>> {
    parse_from(text, 0)
}

fn parse_from(text: &str, first_line: usize) -> Result<Vec<Line>> {
    let verbs = script_verbs();
    let text = unix_lines(text);
    let lines = text.lines().map(without_remark).zip(1..).skip(first_line);
    let steps = lines.filter(|(line, _)| !line.trim().is_empty());
    ensure!(
        steps.clone().nth(MAX_STEPS).is_none(),
        "there are more steps than the limit of {MAX_STEPS}"
    );
    steps
        .map(|(line, number)| Line::parse(line, &verbs).with_context(|| format!("line {number}")))
        .collect()
}

impl Graph {
    /// Reads a script's bare numbers as node ids if each is the id of such a thing, and they do not just count from 1.
    /// It is an error if only some are, and that leaves in doubt which thing is meant.
    /// A number that comes before a dot anywhere in the script is a label.
    pub fn recognise_ids(&self, lines: Vec<Line>) -> Result<Vec<Line>> {
        let named = || lines.iter().flat_map(Line::objects);
        let dotted = named().filter(|(_, id)| id.is_some());
        let dotted: HashSet<_> = dotted.map(|(object, _)| object).collect();
        let mut objects = named().map(|(object, _)| object).unique().collect_vec();
        let labels = objects.iter().counts_by(|object| &object.class);
        objects.retain(|object| !dotted.contains(object));
        let is_id = |object: &&Object| self.ids_of(&object.class).contains(&object.number);
        let (ids, others): (Vec<_>, Vec<_>) = objects.iter().copied().partition(is_id);
        let mut plain_ids = ids
            .iter()
            .filter(|id| id.number as usize > labels[&id.class]);
        let Some(other) = others.first() else {
            if plain_ids.next().is_none() {
                return Ok(lines);
            }
            let read = |line: &Line| {
                let id = |(object, id): (&Object, Option<u32>)| {
                    let is_bare = !dotted.contains(object);
                    id.or(is_bare.then_some(object.number))
                };
                Line {
                    action: line.action.clone(),
                    node_ids: line.objects().map(id).collect(),
                }
            };
            return Ok(lines.iter().map(read).collect());
        };
        if let Some(id) = plain_ids.find(|id| self.ids_of(&id.class).count() > 1) {
            bail!(
                "{id} looks like a node id, but {other} is none; write (1.{}) for a node id, or count labels from 1",
                id.number
            );
        }
        Ok(lines)
    }
}

/// How many of a script's first lines are its title and description.
pub fn heading(text: &str) -> usize {
    let text = unix_lines(text);
    let lines: Vec<_> = text.lines().take(3).map(str::trim).collect();
    let is_prose =
        |line: &&str| !line.starts_with('[') && !line.contains(['<', '>']) && !line.ends_with(']');
    lines
        .iter()
        .position(|line| line.is_empty())
        .filter(|&end| lines[..end].iter().all(is_prose))
        .unwrap_or(0)
}

/// One step, in node ids and the reference simulator's words. Changes are net and sorted.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    /// An object that stands for no node keeps its number.
    pub action: Action,
    pub ok: bool,
    /// A successful step can have one too.
    pub error: String,
    pub edges_added: Vec<(u32, Relation, u32)>,
    pub edges_removed: Vec<(u32, Relation, u32)>,
    pub states_added: Vec<(u32, State)>,
    pub states_removed: Vec<(u32, State)>,
    pub visible: Vec<u32>,
}

impl Household {
    /// Tries a line of a script and tells all that it did.
    pub fn replay(&mut self, line: &Line) -> Record {
        let before = self.house.states.clone();
        self.house.edges.watch();
        let Attempt { nodes, outcome } = self.attempt(line);
        let ((added, removed), after) = (self.house.edges.changes(), &self.house);
        let mut action = line.action.clone();
        for ((object, node), id) in action.args.iter_mut().zip(nodes).zip(&line.node_ids) {
            object.number = node
                .map(|x| after.things[x].id)
                .or(*id)
                .unwrap_or(object.number);
        }
        Record {
            ok: outcome.is_ok(),
            error: outcome
                .unwrap_or_else(Some)
                .map(|fault| fault.reference(after, &action))
                .unwrap_or_default(),
            edges_added: by_id(after, added),
            edges_removed: by_id(after, removed),
            states_added: states_gained(after, &before, &after.states),
            states_removed: states_gained(after, &after.states, &before),
            visible: after.visible_ids(),
            action,
        }
    }
}

fn by_id(house: &Simulator, edges: Vec<Edge>) -> Vec<(u32, Relation, u32)> {
    edges
        .into_iter()
        .map(|(from, relation, to)| (house.things[from].id, relation, house.things[to].id))
        .collect()
}

/// `old` and `new` are the states of each of the house's nodes.
pub(super) fn states_gained(house: &Simulator, old: &[u16], new: &[u16]) -> Vec<(u32, State)> {
    let changed = house.all().filter(|&x| new[x] != old[x]);
    let states = changed.flat_map(|x| State::ALL.map(|state| (x, state)));
    let gained = states.filter(|&(x, state)| new[x] & !old[x] & state.bit() != 0);
    gained
        .map(|(x, state)| (house.things[x].id, state))
        .collect()
}
