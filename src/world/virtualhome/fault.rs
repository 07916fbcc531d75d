//! Why a step fails, in two wordings: the reference simulator's, with node ids, and plain English for planners.

use super::{Ix, Simulator, State};
use crate::world::Action;

#[derive(Debug)]
pub(super) enum Fault {
    Unsupported,
    /// The action's object at this position stands for no node.
    Absent(usize),
    /// The action's object at this position has not been walked to or found.
    Unknown(usize),
    /// The text follows the node's name, in both wordings.
    Is(Ix, &'static str),
    /// The node must leave this state first. The text is as for `Is`.
    Still(Ix, &'static str),
    Far(Ix),
    NotHeld(Ix),
    NotWorn(Ix),
    NotOpen(Ix),
    ShutIn(Ix),
    NotFaced(Ix),
    NotFacedFromSeat(Ix),
    Crowded(Ix),
    NoFoodOn(Ix),
    HandsFull,
    HandsEmpty,
    NoKnife,
    Seated,
    Already(State),
    Standing,
    NotResting,
    OtherRoom {
        here: Ix,
        there: Ix,
    },
    NoPath {
        here: Ix,
        there: Ix,
    },
    Doors {
        doors: Vec<Ix>,
        here: Ix,
        there: Ix,
    },
    /// The walk within a Find failed.
    Unreached(Ix, Box<Fault>),
}

impl Fault {
    /// The reference's text to the letter, slips included.
    pub fn reference(&self, house: &Simulator, action: &Action) -> String {
        let name = |&x: &Ix| format!("<{}> ({})", house.class(x), house.things[x].id);
        let me = name(&house.me);
        let message = match self {
            Self::Unsupported => format!("{} is not supported", action.verb),
            Self::Absent(at) | Self::Unknown(at) => format!("{} cannot be found", action.args[*at]),
            Self::Is(x, text) | Self::Still(x, text) => format!("{} {text}", name(x)),
            Self::Far(x) => format!("{me} is not close to {}", name(x)),
            Self::NotHeld(x) => format!("{me} is not holding {}", name(x)),
            Self::NotWorn(x) => format!("{} is not on {me}", name(x)),
            Self::NotOpen(x) => format!("{} is not open or is not openable", name(x)),
            Self::ShutIn(x) => format!("{} is inside other closed thing", name(x)),
            Self::NotFaced(x) => format!("{me} does not face {}", name(x)),
            Self::NotFacedFromSeat(x) => format!("{me} is not facing {} while sitting", name(x)),
            Self::Crowded(x) => format!("Too many things on {}", name(x)),
            Self::NoFoodOn(x) => format!("none of object on {} is eatable", name(x)),
            Self::HandsFull => format!("{me} does not have a free hand"),
            Self::HandsEmpty => format!("{me} does not hold anything in hands"),
            Self::NoKnife => format!("{me} is not holding a knife"),
            Self::Seated => format!("{me} is sitting"),
            Self::Already(posture) => format!("{me} is {posture}"),
            Self::Standing => format!("{me} is not sitting"),
            Self::NotResting => format!("{me} is not lying or sitting"),
            Self::OtherRoom { here, there } => {
                format!("char room {} is not node room {}", name(here), name(there))
            }
            Self::NoPath { here, there } => {
                format!("No path between between {} and {}", name(here), name(there))
            }
            Self::Doors { doors, here, there } => {
                let doors = doors.iter().map(name).collect::<Vec<_>>().join(", ");
                format!(
                    "Door(s) {doors} between {} and {} is (are) closed",
                    name(here),
                    name(there)
                )
            }
            Self::Unreached(x, cause) => {
                return format!(
                    "{},{}",
                    cause.reference(house, action),
                    Self::Far(*x).reference(house, action)
                );
            }
        };
        let shouted = Action {
            verb: action.verb.to_uppercase(),
            args: action.args.clone(),
        };
        format!("{message} when executing \"{shouted} [1]\"")
    }

    /// A sentence that gives away no id and no place. `objects` are the names of the action's objects.
    pub fn plain(&self, objects: &[String], name: &impl Fn(Ix) -> String) -> String {
        sentence(&match *self {
            Self::Unsupported => "there is no such action".into(),
            Self::Absent(at) => format!("{} cannot be found", objects[at]),
            Self::Unknown(at) => format!("you must Find {} first", objects[at]),
            Self::Is(x, text) | Self::Still(x, text) => format!("{} {text}", name(x)),
            Self::Far(x) => format!("you are not close to {}", name(x)),
            Self::NotHeld(x) => format!("you are not holding {}", name(x)),
            Self::NotWorn(x) => format!("you are not wearing {}", name(x)),
            Self::NotOpen(x) => format!("{} is not open", name(x)),
            Self::ShutIn(x) => format!("{} is inside something closed", name(x)),
            Self::NotFaced(x) | Self::NotFacedFromSeat(x) => {
                format!("you are not facing {}", name(x))
            }
            Self::Crowded(x) => format!("there is no room on {}", name(x)),
            Self::NoFoodOn(x) => format!("there is no food on {}", name(x)),
            Self::HandsFull => "you have no free hand".into(),
            Self::HandsEmpty => "you hold nothing to wipe with".into(),
            Self::NoKnife => "you are not holding a knife".into(),
            Self::Seated => "you must stand up first".into(),
            Self::Already(posture) => format!("you are already {posture}"),
            Self::Standing => "you are already standing".into(),
            Self::NotResting => "you must sit or lie first".into(),
            Self::OtherRoom { .. } => format!("{} is in another room", objects[0]),
            Self::NoPath { .. } => format!("there is no way to {}", objects[0]),
            Self::Doors { .. } => "a closed door is in the way".into(),
            Self::Unreached(_, ref cause) => return cause.plain(objects, name),
        })
    }
}

/// Adds the capital and the full stop.
pub(super) fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters
        .next()
        .map(|first| first.to_ascii_uppercase())
        .into_iter()
        .chain(letters)
        .chain(['.'])
        .collect()
}
