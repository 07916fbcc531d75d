//! A house as a planner meets it.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::{
    Graph, Ix, Relation, Simulator, State,
    binding::{Bindings, english},
    fault::Fault,
    knowledge::Acquaintances,
    observe::{View, observe},
    rules::{Rule, verbs},
    simulator::Outcome,
    undo::{Spot, Undo},
};
use crate::world::{Action, Described, Environment, Failure, Line, Object, Schema, Sight, StepId};

#[derive(Clone, Debug)]
pub struct Household {
    pub(super) house: Simulator,
    schema: Schema,
    pub(super) bindings: Bindings,
    /// Those of a reader who has only the [transcribed](Environment::transcribe) steps.
    transcribed: Bindings,
    pub(super) acquaintances: Acquaintances,
    spot: Spot,
    /// The verb of each successful step, and what it changed.
    history: Vec<(&'static str, Undo)>,
    pub(super) seen: FxHashSet<Ix>,
    /// Whether only rooms and what has been seen can be acted on.
    is_seen_only: bool,
    /// The conditions that the agent has found things in or brought them to.
    conditions: FxHashSet<Condition>,
    changes: usize,
}

/// A node, its states, whether it is held, and what it is on or in.
type Condition = (Ix, u16, bool, Vec<Ix>);

/// What became of a line.
pub(super) struct Attempt {
    /// The node of each object, where it has one.
    pub nodes: Vec<Option<Ix>>,
    pub outcome: Outcome,
}

impl Household {
    pub fn new(graph: &Graph) -> Result<Self> {
        let house = Simulator::new(graph)?;
        let classes = |rooms: bool| {
            let nodes = house
                .all()
                .filter(|&x| x != house.me && house.things[x].is_room == rooms);
            nodes
                .map(|x| house.class(x).to_owned())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect()
        };
        let mut household = Self {
            schema: Schema {
                verbs: verbs(),
                rooms: classes(true),
                objects: classes(false),
                states: State::ALL.map(|state| state.to_string()).into(),
                numbers_are_labels: true,
            },
            bindings: Bindings::default(),
            transcribed: Bindings::default(),
            spot: Spot::at(&house, house.room(house.me).unwrap_or(house.me)),
            history: Vec::new(),
            seen: FxHashSet::default(),
            is_seen_only: false,
            conditions: FxHashSet::default(),
            changes: 0,
            acquaintances: Acquaintances::new(&house),
            house,
        };
        household.look_around();
        Ok(household)
    }

    /// Binds names with full knowledge of the house, hidden objects included, as Tree-Planner's official code does.
    pub fn informed(mut self) -> Self {
        self.bindings.informed = self.house.room(self.house.me).ok();
        self
    }

    /// Lets the agent go only to a room or to what it has seen so far. Any other step fails.
    pub fn seen_only(mut self) -> Self {
        self.is_seen_only = true;
        self.acquaintances = Acquaintances::new(&self.house);
        self.look_around();
        self
    }

    /// The verbs of the successful steps, for scoring.
    pub fn executed(&self) -> impl Iterator<Item = &'static str> {
        self.history.iter().map(|&(verb, _)| verb)
    }

    /// The whole truth, for scoring.
    pub fn simulator(&self) -> &Simulator {
        &self.house
    }

    /// Tries an action whose numbers are node ids.
    pub fn step_by_id(&mut self, action: &Action) -> Result<StepId, Failure> {
        self.step_line(&Line::from(action.clone()).by_id())
    }

    /// As [`Environment::transcribe`], for a line of a script.
    pub fn transcribe_line(&self, line: &Line) -> Line {
        self.transcription(line).0
    }

    /// Tries a line of a script.
    pub fn step_line(&mut self, line: &Line) -> Result<StepId, Failure> {
        let (_, transcribed) = self.transcription(line);
        let Attempt {
            nodes,
            outcome: Err(fault),
        } = self.attempt(line)
        else {
            self.transcribed = transcribed;
            return Ok(StepId(self.history.len() - 1));
        };
        if let Fault::Doors { doors, .. } = &fault
            && let Some(&door) = doors.last()
        {
            self.acquaintances.meet(door);
        }
        Err(self.failure(&fault, line, &nodes))
    }

    fn failure(&self, fault: &Fault, line: &Line, nodes: &[Option<Ix>]) -> Failure {
        let objects: Vec<_> = line
            .objects()
            .map(|(object, id)| {
                english(&object.class, if id.is_some() { 1 } else { object.number })
            })
            .collect();
        let name = |x| match nodes.iter().position(|&node| node == Some(x)) {
            Some(at) => objects[at].clone(),
            None => self.bindings.english(x, &self.house),
        };
        Failure(fault.plain(&objects, &name))
    }

    /// Binds a line's names and acts. The bindings stand only if the action succeeds.
    pub(super) fn attempt(&mut self, line: &Line) -> Attempt {
        let mut bindings = self.bindings.clone();
        let visible = self.house.visible();
        let nodes: Vec<_> = line
            .objects()
            .map(|(object, id)| self.node(&mut bindings, object, id, &visible))
            .collect();
        let outcome = self.act(&line.action, &nodes);
        if outcome.is_ok() {
            self.bindings = bindings;
        }
        Attempt { nodes, outcome }
    }

    /// The line with a node id wherever a reader would otherwise take another object, and that reader's bindings.
    fn transcription(&self, line: &Line) -> (Line, Bindings) {
        let house = &self.house;
        let visible = house.visible();
        let mut ours = self.bindings.clone();
        let mut theirs = self.transcribed.clone();
        let mut written = line.clone();
        for (object, id) in written.action.args.iter_mut().zip(&mut written.node_ids) {
            let node = self.node(&mut ours, object, *id, &visible);
            if let Some(x) = node.filter(|_| *id == Some(object.number)) {
                *object = theirs.adopt(x, house);
            }
            let namesake = house.index(object.number).filter(|_| object.number > 1);
            let looks_like_id = namesake.is_some_and(|x| house.class(x) == object.class);
            let is_misread = self.bind(&mut theirs.clone(), object, &visible) != node;
            if is_misread || looks_like_id || ours.informed.is_some() {
                id.get_or_insert(node.map_or(house.unused_id(), |x| house.things[x].id));
            }
            self.node(&mut theirs, object, *id, &visible);
        }
        (written, theirs)
    }

    /// The node with the id, if one is given, or else the one that the name stands for.
    fn node(
        &self,
        bindings: &mut Bindings,
        object: &Object,
        id: Option<u32>,
        visible: &[bool],
    ) -> Option<Ix> {
        let Some(id) = id else {
            return self.bind(bindings, object, visible);
        };
        let x = self.house.index(id).filter(|&x| self.may_name(x))?;
        // VirtualHome's programs call things by other names than their classes.
        if self.house.is_everyday && self.house.class(x) != object.class {
            return None;
        }
        if id != object.number {
            bindings.tie(object, x);
        }
        Some(x)
    }

    fn may_name(&self, x: Ix) -> bool {
        !self.is_seen_only || self.seen.contains(&x)
    }

    fn bind(&self, bindings: &mut Bindings, object: &Object, visible: &[bool]) -> Option<Ix> {
        if !self.is_seen_only {
            return bindings.bind(object, &self.house, visible);
        }
        // A new name takes what is in sight, or else what was seen earlier.
        let first_choice = bindings.clone().bind(object, &self.house, visible);
        let candidates: Vec<_> = if first_choice.is_some_and(|x| visible[x]) {
            visible.into()
        } else {
            self.house.all().map(|x| self.may_name(x)).collect()
        };
        bindings
            .bind(object, &self.house, &candidates)
            .filter(|&x| self.may_name(x))
    }

    fn act(&mut self, action: &Action, nodes: &[Option<Ix>]) -> Outcome {
        let rule = Rule::of(action)?;
        let nodes = self
            .house
            .operands(rule, action, |at| nodes.get(at).copied().flatten())?;
        let x = nodes[0];
        let undo = Undo::before(rule.effect, &self.house, x, self.spot);
        let before = [x, self.house.me].map(|x| self.condition(x));
        let complaint = self.house.act(rule, action, nodes)?;

        if matches!(undo, Undo::Walk(_)) {
            self.spot = Spot::at(&self.house, x);
        }
        self.history.push((rule.name, undo));
        for before in before {
            let after = self.condition(before.0);
            self.conditions.insert(before);
            self.changes += usize::from(self.conditions.insert(after));
        }
        self.look_around();
        Ok(complaint)
    }

    fn condition(&self, x: Ix) -> Condition {
        let supports = self
            .house
            .neighbours(x, Relation::On)
            .chain(self.house.neighbours(x, Relation::Inside));
        (
            x,
            self.house.states[x],
            self.house.holds(x),
            supports.collect(),
        )
    }

    fn look_around(&mut self) {
        let visible = self.house.visible();
        self.seen.extend(self.house.all().filter(|&x| visible[x]));
        // A door is seen from both its rooms. A sink is seen although the graph puts it inside a closed counter.
        let house = &self.house;
        let is_fitted = |x| house.is_door_of_here(x) || house.is_here(x) && !house.portable(x);
        let sees = |x| visible[x] || !self.is_seen_only && is_fitted(x);
        self.acquaintances.look_around(house, sees);
    }
}

impl Environment for Household {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn observe(&self, focus: &[Action]) -> String {
        observe(&self.house, &self.bindings, focus)
    }

    fn look(&self, object: &Object) -> Option<Sight> {
        let mut view = View::new(&self.house, &self.bindings);
        view.find(object).and_then(|x| view.sight(x))
    }

    fn sights(&mut self) -> Vec<(Object, Sight)> {
        let (house, view) = (&self.house, View::new(&self.house, &self.bindings));
        let things = house
            .all()
            .filter(|&x| x != house.me && !house.things[x].is_room);
        let mut seen: Vec<_> = things.filter_map(|x| Some((x, view.sight(x)?))).collect();
        // The order of nodes would tell which objects a suite has added.
        seen.sort_by_key(|&(x, _)| house.class(x));
        seen.into_iter()
            .map(|(x, sight)| (self.bindings.name(x, house), sight))
            .collect()
    }

    fn described(&mut self) -> Option<&mut dyn Described> {
        Some(self)
    }

    fn transcribe(&self, action: &Action) -> Line {
        self.transcribe_line(&action.clone().into())
    }

    fn step(&mut self, action: &Action) -> Result<StepId, Failure> {
        self.step_line(&action.clone().into())
    }

    fn inverse(&mut self, step: StepId) -> Option<Vec<Action>> {
        let steps = self
            .history
            .get(step.0)?
            .1
            .rehearse(&self.house, self.spot)?;
        let actions = steps.into_iter().map(|(verb, nodes)| Action {
            verb: verb.into(),
            args: nodes
                .into_iter()
                .map(|x| self.bindings.name(x, &self.house))
                .collect(),
        });
        Some(actions.collect())
    }

    fn progress(&self) -> usize {
        self.seen.len() + self.changes
    }

    fn milestones(&self) -> usize {
        self.changes
    }

    /// Opening shows what is inside, and going to what is out of sight shows another place.
    fn gathers(&self, action: &Action) -> bool {
        let is_unseen = action
            .args
            .first()
            .is_some_and(|object| self.look(object).is_none());
        action.verb == "Open"
            || is_unseen && ["Walk", "Run", "Find"].contains(&action.verb.as_str())
    }
}
