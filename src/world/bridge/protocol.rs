//! What a child says. `docs/bridge.md` describes each field.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::world::transport::Situation;
use crate::world::{Entry, Measures, Menu, Split};

pub const PROTOCOL: &str = "tree-planner-bridge/1";
const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hello {
    pub protocol: String,
    pub world: String,
    #[serde(default)]
    pub briefing: String,
    pub episodes: Vec<Listed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub id: String,
    pub split: Option<Split>,
    pub group: Option<String>,
    #[serde(default)]
    pub house: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// That of the request, so that a stray line cannot pass for the next answer.
    pub number: usize,
    #[serde(default)]
    goal: String,
    #[serde(default)]
    facts: Vec<String>,
    #[serde(default)]
    menu: Vec<Offer>,
    proposal: Option<String>,
    transport: Option<Situation>,
    pub milestones: usize,
    #[serde(default)]
    pub discoveries: usize,
    #[serde(default)]
    pub over: bool,
    pub failure: Option<String>,
    pub score: Score,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Offer {
    id: String,
    text: String,
    #[serde(default)]
    gathers: bool,
}

/// For the runner alone.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Score {
    pub success: bool,
    #[serde(flatten)]
    pub measures: Measures,
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

impl State {
    /// The menu, if the state makes sense.
    pub(super) fn menu(&self, hello: &Hello) -> Result<Menu> {
        let Measures {
            transport_rate,
            efficiency,
            spl,
            ne,
        } = self.score.measures;
        ensure!(
            self.score.unknown.is_empty(),
            "the score has the unknown field `{}`",
            self.score.unknown.keys().join("`, `")
        );
        ensure!(
            ne.is_none_or(|metres| metres >= 0.0),
            "ne cannot be negative"
        );
        let are_rates = [transport_rate, efficiency, spl]
            .iter()
            .flatten()
            .all(|rate| (0.0..=1.0).contains(rate));
        ensure!(
            are_rates,
            "transport_rate, efficiency and spl must be from 0 to 1"
        );
        let menu = match &self.transport {
            Some(situation) => situation.clone().menu(Vec::new()),
            None => self.own_menu(hello)?,
        };
        ensure!(
            self.over || !menu.entries.is_empty(),
            "the menu is empty although the episode is not over"
        );
        ensure!(
            menu.entries.len() <= MAX_ENTRIES,
            "the menu has more than the limit of {MAX_ENTRIES} entries"
        );
        Ok(menu)
    }

    fn own_menu(&self, hello: &Hello) -> Result<Menu> {
        let (ids, texts) = (
            self.menu.iter().map(|offer| &offer.id),
            self.menu.iter().map(|offer| offer.text.trim()),
        );
        ensure!(
            ids.clone().all_unique(),
            "two entries of the menu have the same id"
        );
        ensure!(
            texts.chain([""]).all_unique(),
            "each entry of the menu needs a text of its own"
        );
        let place = |id| {
            ids.clone()
                .position(|other| other == id)
                .context("the proposal is not on the menu")
        };
        let entry = |Offer { id, text, gathers }: &Offer| Entry {
            gathers: *gathers,
            ..Entry::new(id, text.trim())
        };
        Ok(Menu {
            world: hello.world.clone(),
            briefing: hello.briefing.clone(),
            goal: self.goal.clone(),
            state: self.facts.join(" "),
            facts: self.facts.clone(),
            entries: self.menu.iter().map(entry).collect(),
            is_briefed: false,
            proposal: self.proposal.as_ref().map(place).transpose()?,
            steps: Vec::new(),
            situation: None,
        })
    }
}
