//! What each class of object affords.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Context, Result, bail};

use super::{Node, State};
use crate::{text, world::class_name};

/// The properties that some rule reads. Graph files have others, which change nothing.
#[derive(Clone, Copy, Debug)]
pub(super) enum Property {
    BodyPart,
    CanOpen,
    Clothes,
    Cuttable,
    Drinkable,
    Eatable,
    Grabbable,
    HasPlug,
    HasSwitch,
    Lieable,
    Lookable,
    Movable,
    Person,
    Pourable,
    Readable,
    Recipient,
    Sittable,
    Surfaces,
}

/// In the order of [`Property`].
const PROPERTIES: [&str; 18] = [
    "body_part",
    "can_open",
    "clothes",
    "cuttable",
    "drinkable",
    "eatable",
    "grabbable",
    "has_plug",
    "has_switch",
    "lieable",
    "lookable",
    "movable",
    "person",
    "pourable",
    "readable",
    "recipient",
    "sittable",
    "surfaces",
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Properties(u32);

impl Properties {
    pub fn of(names: &[String]) -> Self {
        Self(
            names
                .iter()
                .filter_map(|name| position(name))
                .fold(0, |bits, at| bits | 1 << at),
        )
    }

    pub fn has(self, property: Property) -> bool {
        self.0 >> property as u32 & 1 == 1
    }
}

fn position(name: &str) -> Option<usize> {
    PROPERTIES
        .iter()
        .position(|known| known.eq_ignore_ascii_case(name))
}

/// The built-in class table, under the classes that a file declares as `cup = "grabbable recipient"`.
#[derive(Clone, Debug, Default)]
pub struct Classes(BTreeMap<String, Vec<String>>);

static BUILT_IN: LazyLock<Classes> = LazyLock::new(|| {
    let table = toml::from_str(include_str!("../../../suites/classes.toml"))
        .expect("the class table is TOML");
    Classes::declare(&table).expect("the class table is valid")
});

impl Classes {
    pub(super) fn built_in_names() -> Vec<String> {
        BUILT_IN.0.keys().cloned().collect()
    }

    pub fn declare(table: &BTreeMap<String, String>) -> Result<Self> {
        let mut classes = BTreeMap::new();
        for (class, words) in table {
            let mut properties = Vec::new();
            for word in words
                .split(|c: char| c.is_whitespace() || c == ',')
                .filter(|word| !word.is_empty())
            {
                if position(word).is_none() {
                    bail!(
                        "class {class} has the unknown property \"{word}\"; use {}",
                        PROPERTIES.join(", ")
                    );
                }
                properties.push(word.to_uppercase());
            }
            if Properties::of(&properties).has(Property::Grabbable) {
                properties.push("MOVABLE".into());
            }
            classes.insert(class_name(class), properties);
        }
        Ok(Self(classes))
    }

    /// A new object: clean and, as far as it can be, closed, off and plugged in.
    pub(super) fn make(&self, class: &str, id: u32) -> Result<Node> {
        let properties = self.0.get(class).or_else(|| BUILT_IN.0.get(class)).cloned().with_context(|| {
            let near = text::suggestion(class, self.0.keys().chain(BUILT_IN.0.keys()).map(String::as_str));
            format!("unknown class \"{class}\"{near}; declare it under [classes], as in {class} = \"grabbable\"")
        })?;
        let has = Properties::of(&properties);
        let defaults = [
            (Property::CanOpen, State::Closed),
            (Property::HasSwitch, State::Off),
            (Property::HasPlug, State::PluggedIn),
        ];
        let states = defaults
            .into_iter()
            .filter(|&(property, _)| has.has(property))
            .map(|(_, state)| state);
        Ok(Node {
            id,
            class_name: class.into(),
            category: None,
            properties,
            states: states.chain([State::Clean]).collect(),
        })
    }
}
