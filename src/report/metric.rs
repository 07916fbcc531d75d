//! What is measured of each episode.

use super::arm::Arm;
use super::{Cell, Estimate};
use crate::experiment::episode::Episode;

pub struct Metric {
    pub name: &'static str,
    /// `None` where it does not apply.
    pub value: fn(&Episode) -> Option<f64>,
    /// Whether most episodes have 0 or 1.
    pub is_rate: bool,
    pub digits: usize,
}

const fn rate(name: &'static str, value: fn(&Episode) -> Option<f64>) -> Metric {
    Metric {
        name,
        value,
        is_rate: true,
        digits: 3,
    }
}

const fn amount(name: &'static str, digits: usize, value: fn(&Episode) -> Option<f64>) -> Metric {
    Metric {
        name,
        value,
        is_rate: false,
        digits,
    }
}

pub static METRICS: [Metric; 15] = [
    rate("exec", |episode| Some(episode.exec.into())),
    rate("sr", |episode| Some(episode.sr.into())),
    rate("sr_lenient", |episode| Some(episode.sr_lenient.into())),
    rate("gcr", |episode| Some(episode.gcr)),
    rate("wrong_finished", |episode| {
        Some(episode.is_wrong_yet_finished().into())
    }),
    amount("corrections", 2, |episode| Some(episode.corrections as f64)),
    amount("transport_rate", 3, |episode| {
        episode.measures.transport_rate
    }),
    amount("efficiency", 3, |episode| episode.measures.efficiency),
    rate("spl", |episode| episode.measures.spl),
    amount("ne", 2, |episode| episode.measures.ne),
    amount("switches", 2, |episode| Some(episode.switches? as f64)),
    amount("steps", 1, |episode| Some(episode.steps as f64)),
    amount("billed", 0, |episode| Some(episode.tokens.billed as f64)),
    amount("computed", 0, |episode| {
        Some(episode.tokens.computed as f64)
    }),
    amount("seconds", 2, |episode| Some(episode.seconds)),
];

impl Metric {
    pub fn named(name: &str) -> &'static Self {
        METRICS
            .iter()
            .find(|metric| metric.name == name)
            .expect("the name is one of the metrics")
    }

    pub fn applies(&self, arm: &Arm) -> bool {
        arm.episodes
            .iter()
            .any(|episode| (self.value)(episode).is_some())
    }

    /// Whether a table for people has a column for it. A world's own measures stand in place of the scores of goals.
    pub fn is_shown(&self, arm: &Arm) -> bool {
        match self.name {
            "exec" | "sr_lenient" | "gcr" | "wrong_finished" | "corrections" => arm.has_goals(),
            "sr" => !Self::named("transport_rate").applies(arm),
            _ => self.applies(arm),
        }
    }

    pub fn over<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Estimate {
        let values = episodes
            .into_iter()
            .filter_map(|episode| Some((episode.task.as_str(), (self.value)(episode)?)));
        let values: Vec<_> = values.collect();
        if self.is_rate {
            return Estimate::of_rate(&values);
        }
        let most = if ["transport_rate", "efficiency"].contains(&self.name) {
            1.0
        } else {
            f64::INFINITY
        };
        let Estimate { mean, interval } = Estimate::of(&values);
        Estimate {
            mean,
            interval: interval.map(|[low, high]| [low.max(0.0), high.min(most)]),
        }
    }

    pub fn cell<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Cell {
        Cell::Estimate(self.over(episodes), self.digits)
    }
}
