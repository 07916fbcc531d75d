//! A situation in words: at length with no distances, as CoELA has it, and as a few facts that take them into account.

use itertools::Itertools;

use super::situation::CAPACITY;
use super::{Deed, Explored, Kind, Known, Place, Situation};
use crate::world::{Action, Entry, Menu, Object, class_name};

pub const WORLD: &str = "transport";

pub const BRIEFING: &str = "I carry targets to the bed, as many as I can before my frames run out. I have two hands, and \
    each holds one thing. While I hold a container I can pack three targets into it; it is used up once I deliver it. \
    Walking to another room or to the bed takes many frames.";

/// The frames of about five metres.
const NEARBY: u32 = 130;
/// Time is short once the way to the bed leaves less than this to spare.
const SPARE: u32 = 200;

impl Situation {
    pub fn menu(self, steps: Vec<String>) -> Menu {
        let goal = self
            .goal
            .iter()
            .map(|(name, count)| format!("{count} {name}"))
            .join(", ");
        Menu {
            world: WORLD.into(),
            briefing: BRIEFING.into(),
            goal: format!("Bring these targets to the bed: {goal}."),
            state: self.state(),
            facts: self.facts(),
            entries: self
                .deeds()
                .into_iter()
                .map(|deed| self.entry(deed))
                .collect(),
            is_briefed: true,
            proposal: None,
            steps,
            situation: Some(self),
        }
    }

    pub(super) fn entry(&self, deed: Deed) -> Entry {
        let gathers = matches!(deed, Deed::Explore(place) | Deed::GoTo(place) if place.explored != Explored::Fully);
        Entry {
            action: deed.action(),
            text: deed.text(),
            brief: self.brief(deed),
            cost: deed.way(),
            gathers,
        }
    }

    fn brief(&self, deed: Deed) -> String {
        let seeks_bed = self.cargo().next().is_some() && self.known(Kind::Bed).next().is_none();
        match deed {
            Deed::Grasp(thing) => match (thing.kind, self.is_close(thing)) {
                (Kind::Target, true) => "grab the nearby target",
                (Kind::Target, false) => "fetch the distant target",
                (_, true) => "take the handy container",
                (_, false) => "seek the remote container",
            },
            Deed::PutIn => "pack the target",
            Deed::Deliver(_) => "deliver my load",
            Deed::GoTo(place) | Deed::Explore(place) if seeks_bed && place.may_hide_bed() => {
                "deliver my load"
            }
            Deed::GoTo(place) if place.is_bedroom => "visit the bedroom",
            Deed::GoTo(place) if place.explored == Explored::Fully => "return to an old room",
            Deed::GoTo(_) => "move to a new room",
            Deed::Explore(_) => "explore this room",
        }
        .into()
    }

    /// A container is close enough if it is not much farther than the nearest target.
    fn is_close(&self, thing: &Known) -> bool {
        let target = self
            .known(Kind::Target)
            .map(|target| target.way)
            .min()
            .filter(|_| thing.kind == Kind::Container);
        thing.way <= target.unwrap_or(0).saturating_add(NEARBY)
    }

    /// They hold no numbers, so that a small model can follow them and equal situations give equal prompts.
    pub(super) fn facts(&self) -> Vec<String> {
        let deeds = self.deeds();
        // Of two facts a small model heeds the later, and with too many it heeds none.
        let nearest = |kind: Kind, [close, far]: [&str; 2]| {
            let thing = self
                .known(kind)
                .filter(|&thing| deeds.contains(&Deed::Grasp(thing)))
                .min_by_key(|thing| thing.way)?;
            Some((
                self.is_close(thing),
                format!(
                    "A {} is {}.",
                    kind.word(),
                    if self.is_close(thing) { close } else { far }
                ),
            ))
        };
        let bedroom = self
            .rooms
            .iter()
            .find(|place| place.is_bedroom)
            .map(|place| place.way);
        let home = self
            .known(Kind::Bed)
            .map(|bed| bed.way)
            .next()
            .or(bedroom)
            .unwrap_or(0);
        let (carries, packs) = (self.cargo().next().is_some(), deeds.contains(&Deed::PutIn));
        let room = match self.here() {
            Some(place) if place.is_bedroom => "This is the bedroom.",
            Some(place) if place.explored == Explored::Fully => "This room is explored.",
            _ => "This room is unexplored.",
        };
        let is_late = carries && self.frames_left() < home.saturating_add(SPARE);
        let says = |holds: bool, fact: &str| holds.then(|| fact.to_owned());
        let things = [
            nearest(Kind::Container, ["handy", "remote"]),
            nearest(Kind::Target, ["nearby", "distant"]),
        ];
        let things = things
            .into_iter()
            .flatten()
            .sorted_by_key(|(is_close, fact)| (*is_close, fact.contains("handy")));
        let things = things.map(|(_, fact)| (!is_late).then_some(fact));
        let hands = [
            says(packs, "I hold a target and a container."),
            says(!packs && self.is_full(), "My hands are full."),
            says(is_late, "Time is short."),
        ];
        let facts = [
            says(!carries, "I have no load."),
            says(!self.is_full(), room),
        ]
        .into_iter()
        .chain(things)
        .chain(hands);
        facts.flatten().collect()
    }

    pub(super) fn state(&self) -> String {
        let delivered = match (self.delivered.is_empty(), self.known(Kind::Bed).next()) {
            (true, None) => "I have not found the bed yet.".into(),
            (true, Some(_)) => "I have delivered nothing yet.".into(),
            (false, _) => format!(
                "I have delivered {}.",
                self.delivered.iter().map(Known::label).join(", ")
            ),
        };
        let hand = |thing: &Known| match (thing.kind, self.contents.len()) {
            (Kind::Container, 0) => format!("the empty container {}", thing.label()),
            (Kind::Container, count) => {
                let full = if count >= CAPACITY { "full " } else { "" };
                format!(
                    "the {full}container {} with {}",
                    thing.label(),
                    self.contents.iter().map(Known::label).join(", ")
                )
            }
            _ => format!("the target {}", thing.label()),
        };
        let hands = self.hands.iter().flatten().map(hand).join(" and ");
        let rooms = self
            .rooms
            .iter()
            .sorted_by_key(|place| place.id != self.room)
            .map(|place| self.room_state(place));
        format!(
            "I have used {} of {} frames. {delivered} I hold {}. I am in {}",
            self.clock,
            self.frames,
            if hands.is_empty() { "nothing" } else { &hands },
            rooms.format(" ")
        )
    }

    fn room_state(&self, place: &Place) -> String {
        let things = self
            .things
            .iter()
            .filter(|thing| thing.room == place.id)
            .into_group_map_by(|thing| thing.kind.word());
        let things = things
            .into_iter()
            .sorted_by_key(|(kind, _)| *kind)
            .map(|(kind, things)| match things[0].kind {
                Kind::Bed => "the bed".into(),
                _ => format!("{kind} {}", things.into_iter().map(Known::label).join(", ")),
            });
        let found = match things.collect_vec().join("; ") {
            things if !things.is_empty() => format!(", with {things}"),
            _ if place.explored == Explored::Fully => " and empty".into(),
            nothing => nothing,
        };
        let mark = ["unexplored", "partly explored", "fully explored"][place.explored as usize];
        format!("{}: {mark}{found}.", place.label())
    }
}

impl Deed<'_> {
    pub fn action(self) -> Action {
        let object = |name: &str, number| {
            vec![Object {
                class: class_name(name),
                number,
            }]
        };
        let (verb, args) = match self {
            Self::Grasp(thing) => ("Grasp", object(&thing.name, thing.id)),
            Self::PutIn => ("PutIn", Vec::new()),
            Self::Deliver(_) => ("Deliver", Vec::new()),
            Self::GoTo(place) => ("GoTo", object(&place.kind, place.id)),
            Self::Explore(_) => ("Explore", Vec::new()),
        };
        Action {
            verb: verb.into(),
            args,
        }
    }

    pub(super) fn text(self) -> String {
        match self {
            Self::Grasp(thing) => format!("grasp the {} {}", thing.kind.word(), thing.label()),
            Self::PutIn => "put the target into the container".into(),
            Self::Deliver(_) => "transport what I hold to the bed".into(),
            Self::GoTo(place) => format!("go to {}", place.label()),
            Self::Explore(place) => format!("explore {}", place.label()),
        }
    }
}

impl Kind {
    pub fn word(self) -> &'static str {
        ["target", "container", "bed"][self as usize]
    }
}

impl Known {
    fn label(&self) -> String {
        format!("<{}> ({})", self.name, self.id)
    }
}

impl Place {
    fn label(&self) -> String {
        format!("<{}> ({})", self.kind, self.id)
    }
}
