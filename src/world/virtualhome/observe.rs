//! What the agent sees, in as few words as will do: a model pays for each.

use super::{
    Ix, Relation, Simulator, State,
    binding::{Bindings, english},
    fault::sentence,
};
use crate::world::{Action, Object, Sight};

/// Describes the agent, then each object that `focus` would act on. Looking binds nothing.
pub(super) fn observe(house: &Simulator, bindings: &Bindings, focus: &[Action]) -> String {
    let mut view = View::new(house, bindings);
    let mut sentences = vec![sentence(&view.agent())];
    for action in focus {
        // Only one of the actions will run, so each is bound as if it were the only one.
        view.bindings = bindings.clone();
        for object in &action.args {
            let clause = match view.bindings.bind(object, house, &view.visible) {
                Some(x) if house.things[x].is_room || x == house.me => continue,
                Some(x) if view.sees(x) => view.thing(x),
                _ => Some(format!(
                    "{} is not in sight",
                    english(&object.class, object.number)
                )),
            };
            sentences.extend(
                clause
                    .map(|clause| sentence(&clause))
                    .filter(|new| !sentences.contains(new)),
            );
        }
    }
    sentences.join(" ")
}

#[derive(Clone)]
pub(super) struct View<'a> {
    house: &'a Simulator,
    bindings: Bindings,
    visible: Vec<bool>,
}

impl<'a> View<'a> {
    pub fn new(house: &'a Simulator, bindings: &Bindings) -> Self {
        Self {
            house,
            bindings: bindings.clone(),
            visible: house.visible(),
        }
    }

    /// The node that a name stands for or would be bound to, if it is in sight.
    pub fn find(&mut self, object: &Object) -> Option<Ix> {
        self.bindings
            .bind(object, self.house, &self.visible)
            .filter(|&x| self.sees(x))
    }

    pub fn sight(&self, x: Ix) -> Option<Sight> {
        let states = State::ALL
            .into_iter()
            .filter(|&state| self.house.is(x, state))
            .map(|state| state.to_string());
        self.sees(x).then(|| Sight {
            near: self.house.near(x),
            held: self.house.holds(x),
            states: states.collect(),
        })
    }

    fn agent(&self) -> String {
        let house = self.house;
        let posture = house
            .posture()
            .map_or("standing".into(), |posture| posture.to_string());
        let seat = house
            .seat
            .map(|seat| format!(" on {}", self.name(seat)))
            .unwrap_or_default();
        let room = house
            .room(house.me)
            .map(|room| format!(" in {}", self.name(room)))
            .unwrap_or_default();
        let mut held: Vec<_> = house.held().map(|x| self.name(x)).collect();
        held.dedup();
        let held = if held.is_empty() {
            "nothing".into()
        } else {
            held.join(" and ")
        };
        format!("you are {posture}{seat}{room}, holding {held}")
    }

    /// `None` for a held thing of which there is no more to say.
    fn thing(&self, x: Ix) -> Option<String> {
        let house = self.house;
        // Nearly everything is clean and plugged in, so those go without saying.
        let notable = |state: &State| {
            house.is(x, *state) && !matches!(state, State::Clean | State::PluggedIn)
        };
        let mut facts: Vec<_> = State::ALL
            .into_iter()
            .filter(notable)
            .map(|state| state.to_string())
            .collect();
        match house.support(x) {
            Some((_, support)) if support == house.me => facts.push("worn".into()),
            Some((relation, support)) if self.sees(support) && house.class(support) != "floor" => {
                facts.push(format!(
                    "{} {}",
                    if relation == Relation::On { "on" } else { "in" },
                    self.name(support)
                ));
            }
            _ => {}
        }
        if !house.holds(x) {
            facts.push(
                if house.near(x) {
                    "within reach"
                } else {
                    "out of reach"
                }
                .into(),
            );
        }
        (!facts.is_empty()).then(|| format!("{} is {}", self.name(x), facts.join(", ")))
    }

    /// Under VirtualHome's rules a carried thing's room lags a walk behind, which must not hide what the agent has
    /// just put down. Nor does a closed counter hide the sink that the agent stands at, or a wall the door.
    pub fn sees(&self, x: Ix) -> bool {
        let on_show = |(_, support): (_, Ix)| self.visible[support] && !self.house.shut_in(x);
        let at_fixture = self.house.shut_in(x)
            && self.house.knows(x)
            && self.house.near(x)
            && !self.house.portable(x);
        let at_door = self.house.is_door_of_here(x) && self.house.is_here(x) && self.house.near(x);
        self.visible[x] || at_fixture || at_door || self.house.support(x).is_some_and(on_show)
    }

    fn name(&self, x: Ix) -> String {
        self.bindings.english(x, self.house)
    }
}
