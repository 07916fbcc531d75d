//! The transport world as a planner meets it: high-level actions, each run to its end.

use itertools::Itertools;

use super::body::State;
use super::{Body, Cell, Deed, Explored, Kind, Known, Place, Rules, Scenario, Situation, distance};
use crate::world::{
    Action, Environment, Failure, Menu, Object, Schema, Sight, StepId, Verb, class_name,
};

/// Of 15 degrees each, which with the view's 90 leave only a sliver unseen.
const SPIN: usize = 16;

pub struct Transport<'a> {
    pub body: Body<'a>,
    schema: Schema,
    /// Each step in words, and the state before it.
    steps: Vec<(String, State)>,
}

impl<'a> Transport<'a> {
    pub fn new(scenario: &'a Scenario, rules: Rules) -> Self {
        let verb = |(name, arity, hint): (&str, usize, &str)| Verb {
            name: name.into(),
            arity,
            hint: Some(hint.into()),
            english: format!("{}{}", name.to_lowercase(), " {}".repeat(arity)),
        };
        let verbs = [
            ("GoTo", 1, "a room"),
            ("Grasp", 1, "the nearest one seen"),
            ("Explore", 0, "this room"),
            ("PutIn", 0, "the target into the container"),
            ("Deliver", 0, "to the bed"),
        ];
        let rooms = scenario
            .map
            .floor
            .rooms
            .iter()
            .filter_map(|room| room.kind.as_deref())
            .map(class_name);
        let schema = Schema {
            verbs: verbs.map(verb).into(),
            rooms: rooms.sorted().dedup().collect(),
            objects: [Kind::Container, Kind::Target]
                .map(|kind| kind.word().into())
                .into(),
            ..Schema::default()
        };
        Self {
            body: Body::new(scenario, rules),
            schema,
            steps: Vec::new(),
        }
    }

    fn situation(&self) -> Situation {
        let Body {
            scenario,
            state,
            rules,
            ..
        } = &self.body;
        let way = |goal: Cell| scenario.map.frames(state.cell, state.heading, goal);
        let known = |index: usize| {
            let thing = &scenario.things[index];
            let (name, room) = (thing.item.name.clone(), room_id(thing.room));
            Known {
                id: thing.item.id,
                name,
                kind: thing.kind,
                room,
                way: way(thing.cell),
            }
        };
        let kind = |room: usize| {
            scenario.map.floor.rooms[room]
                .kind
                .as_deref()
                .unwrap_or_default()
        };
        let place = |&(index, centre): &(usize, Cell)| Place {
            id: room_id(index),
            kind: kind(index).into(),
            is_bedroom: kind(index) == kind(scenario.things[scenario.bed()].room),
            explored: state.explored[index],
            way: way(centre),
        };
        Situation {
            clock: self.body.clock(),
            frames: rules.frames,
            load: rules.load,
            goal: scenario
                .targets()
                .map(|thing| thing.item.name.clone())
                .counts()
                .into_iter()
                .collect(),
            delivered: state
                .delivered
                .iter()
                .map(|&(thing, _)| known(thing))
                .collect(),
            hands: state.hands.map(|hand| hand.map(known)),
            contents: state.contents.iter().copied().map(known).collect(),
            room: room_id(self.body.room()),
            rooms: scenario.rooms.iter().map(place).collect(),
            things: state
                .seen
                .iter()
                .copied()
                .filter(|thing| !state.taken.contains(thing))
                .map(known)
                .collect(),
        }
    }

    fn perform(&mut self, deed: Deed) {
        let (scenario, body) = (self.body.scenario, &mut self.body);
        let thing = |known: &Known| {
            scenario
                .things
                .iter()
                .position(|thing| thing.item.id == known.id)
                .unwrap_or(0)
        };
        let room = |place: &Place| {
            let room = scenario
                .rooms
                .iter()
                .find(|(index, _)| room_id(*index) == place.id);
            *room.unwrap_or(&scenario.rooms[0])
        };
        match deed {
            Deed::Grasp(known) => {
                while !body.is_over() && body.approach(thing(known)) {}
                body.grasp(thing(known));
            }
            Deed::PutIn => body.put_in(),
            Deed::Deliver(_) => {
                while !body.is_over() && body.approach(scenario.bed()) {}
                body.drop_all();
            }
            Deed::GoTo(place) => {
                let ((index, centre), seen) = (room(place), body.state.seen.len());
                let outside =
                    |body: &Body| scenario.map.floor.rooms[index].distance(body.position()) > 0.0;
                while body.head_for(centre)
                    && !body.is_over()
                    && outside(body)
                    && body.state.seen.len() == seen
                {}
            }
            Deed::Explore(place) => {
                let (index, centre) = room(place);
                let far = |body: &Body| {
                    distance(body.position(), scenario.map.floor.rooms[index].centre()) >= 1.0
                };
                while !body.is_over() && far(body) && body.head_for(centre) {}
                for _ in 0..SPIN {
                    if body.is_over() {
                        return;
                    }
                    body.turn(-1);
                }
                body.state.explored[index] = Explored::Fully;
            }
        }
    }
}

fn room_id(index: usize) -> u32 {
    1000 * (index as u32 + 1)
}

/// The deed that an action names. A plan cannot know ids, so a kind stands for the nearest of that kind, and among
/// rooms for one that is left to explore.
fn resolve<'a>(situation: &'a Situation, action: &Action) -> Result<Deed<'a>, Failure> {
    let class = action.args.first().map_or("", |object| &object.class);
    let fits = |deed: &Deed| match deed {
        Deed::Grasp(thing) => thing.kind.word() == class,
        Deed::GoTo(place) => class_name(&place.kind) == class,
        _ => false,
    };
    let deeds = situation
        .deeds()
        .into_iter()
        .filter(|deed| deed.action().verb == action.verb);
    let of_kind = deeds
        .clone()
        .filter(fits)
        .min_by_key(|&deed| (!situation.entry(deed).gathers, deed.way()));
    deeds
        .clone()
        .find(|deed| deed.action() == *action)
        .or(of_kind)
        .ok_or_else(|| {
            Failure(match action.verb.as_str() {
                "Grasp" if situation.is_full() => "my hands are full.".into(),
                "Grasp" => format!("I know of no {class} that I can take."),
                "PutIn" => {
                    "I need a target in one hand and a container with room in the other.".into()
                }
                "Deliver" => "I must hold something and have seen the bed.".into(),
                "Explore" => "this room is explored.".into(),
                "GoTo" => format!("there is no other {class}."),
                verb => format!("I cannot {verb}."),
            })
        })
}

impl Environment for Transport<'_> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn menu(&self) -> Option<Menu> {
        Some(
            self.situation()
                .menu(self.steps.iter().map(|(words, _)| words.clone()).collect()),
        )
    }

    fn observe(&self, _focus: &[Action]) -> String {
        let situation = self.situation();
        let room = situation
            .here()
            .map(|place| class_name(&place.kind))
            .unwrap_or_default();
        format!("I am in the {room}. {}", situation.facts().join(" "))
    }

    fn look(&self, object: &Object) -> Option<Sight> {
        let known = self
            .situation()
            .things
            .iter()
            .any(|thing| thing.kind.word() == object.class);
        (known || self.schema.rooms.contains(&object.class)).then(Sight::default)
    }

    fn gathers(&self, action: &Action) -> bool {
        let situation = self.situation();
        resolve(&situation, action).is_ok_and(|deed| situation.entry(deed).gathers)
    }

    fn step(&mut self, action: &Action) -> Result<StepId, Failure> {
        if self.is_over() {
            return Err(Failure("the episode is over.".into()));
        }
        let (before, situation) = (self.body.state.clone(), self.situation());
        let words = if let Some((_, earlier)) =
            StepId::returned_to(action).and_then(|step| self.steps.get(step.0))
        {
            while !self.body.is_over() && self.body.head_for(earlier.cell) {}
            "walk back".into()
        } else {
            let deed = resolve(&situation, action)?;
            self.perform(deed);
            // A walk that a sighting has cut short goes on record as one to where it ended.
            let reached = situation
                .rooms
                .iter()
                .find(|place| place.id == room_id(self.body.room()));
            reached
                .filter(|_| matches!(deed, Deed::GoTo(_)))
                .map_or(deed, Deed::GoTo)
                .text()
        };
        self.steps
            .push((format!("{words} at frame {}", situation.clock), before));
        Ok(StepId(self.steps.len() - 1))
    }

    /// Walking can be taken back, and handling cannot.
    fn inverse(&mut self, step: StepId) -> Option<Vec<Action>> {
        let after = self
            .steps
            .get(step.0 + 1)
            .map_or(&self.body.state, |(_, state)| state);
        (self.steps.get(step.0)?.1.hands == after.hands).then(|| vec![step.way_back()])
    }

    fn restore(&mut self, step: StepId) -> bool {
        let Some((_, state)) = self.steps.get(step.0) else {
            return false;
        };
        self.body.state = state.clone();
        self.body.spend(0);
        true
    }

    fn progress(&self) -> usize {
        let State { seen, explored, .. } = &self.body.state;
        self.milestones() + seen.len() + explored.iter().map(|&mark| mark as usize).sum::<usize>()
    }

    fn milestones(&self) -> usize {
        let State {
            taken,
            puts,
            delivered,
            ..
        } = &self.body.state;
        taken.len() + puts + delivered.len()
    }

    fn is_over(&self) -> bool {
        self.body.is_over()
    }
}
