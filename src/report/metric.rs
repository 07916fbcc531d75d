//! What is measured of each episode.

use itertools::Itertools;

use super::arm::Arm;
use super::{Cell, Estimate};
use crate::experiment::episode::Episode;

pub struct Metric {
    pub name: &'static str,
    /// `None` where it does not apply.
    pub value: fn(&Episode) -> Option<f64>,
    pub scale: Scale,
    pub digits: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Most episodes have 0 or 1.
    Rate,
    /// From 0 to 1, and mostly between them.
    Share,
    /// 0 or more.
    Amount,
}

/// Costs have no bound, so their intervals allow for one more cluster that costs this many times the mean.
/// Eight tasks then cover a cost that is tenfold in one task of ten, even if none of them shows that.
const RUNAWAY: f64 = 4.0;

impl Scale {
    /// The mean of values on this scale, each with its cluster.
    pub fn mean(self, values: &[(&str, f64)]) -> Estimate {
        const RANGE: [f64; 2] = [0.0, 1.0];
        match self {
            Self::Rate => Estimate::of_rate(values),
            Self::Share => Estimate::between(values, RANGE).within(RANGE),
            Self::Amount => {
                let runaway = RUNAWAY * average(values.iter().map(|&(_, value)| value));
                Estimate::reaching(values, [0.0, runaway]).within([0.0, f64::INFINITY])
            }
        }
    }

    /// The mean of the first of each pair of values less the second.
    pub fn difference(self, pairs: &[(&str, [f64; 2])]) -> Estimate {
        const RANGE: [f64; 2] = [-1.0, 1.0];
        let less = |&(cluster, [own, other]): &(_, [f64; 2])| (cluster, own - other);
        let values = pairs.iter().map(less).collect_vec();
        match self {
            Self::Rate | Self::Share => Estimate::between(&values, RANGE).within(RANGE),
            Self::Amount => {
                let [own, other] =
                    [0, 1].map(|side| average(pairs.iter().map(|(_, pair)| pair[side])));
                Estimate::reaching(&values, [own - RUNAWAY * other, RUNAWAY * own - other])
            }
        }
    }
}

fn average(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

const fn rate(name: &'static str, value: fn(&Episode) -> Option<f64>) -> Metric {
    Metric {
        name,
        value,
        scale: Scale::Rate,
        digits: 3,
    }
}

const fn share(name: &'static str, value: fn(&Episode) -> Option<f64>) -> Metric {
    Metric {
        scale: Scale::Share,
        ..rate(name, value)
    }
}

const fn amount(name: &'static str, digits: usize, value: fn(&Episode) -> Option<f64>) -> Metric {
    Metric {
        name,
        value,
        scale: Scale::Amount,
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
    share("transport_rate", |episode| episode.measures.transport_rate),
    share("efficiency", |episode| episode.measures.efficiency),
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

    /// Over all of an arm's episodes.
    pub fn of(&self, arm: &Arm) -> Estimate {
        self.over(arm, &arm.episodes.iter().collect_vec())
    }

    /// Over some of them.
    pub fn over(&self, arm: &Arm, episodes: &[&Episode]) -> Estimate {
        let values = arm.clusters(episodes).into_iter().zip(episodes);
        let values =
            values.filter_map(|(cluster, episode)| Some((cluster, (self.value)(episode)?)));
        self.scale.mean(&values.collect_vec())
    }

    /// Each of an arm's episodes less the one that it is paired with.
    pub fn less(&self, arm: &Arm, pairs: &[(&Episode, &Episode)]) -> Estimate {
        let own = pairs.iter().map(|&(own, _)| own).collect_vec();
        let values = arm.clusters(&own).into_iter().zip(pairs);
        let values = values.filter_map(|(cluster, (own, other))| {
            Some((cluster, [(self.value)(own)?, (self.value)(other)?]))
        });
        self.scale.difference(&values.collect_vec())
    }

    /// Blank in a row whose world has no such score, though another row's has.
    pub fn cell(&self, arm: &Arm, estimate: Estimate) -> Cell {
        let blank = Estimate {
            mean: f64::NAN,
            interval: None,
        };
        let shown = if self.is_shown(arm) { estimate } else { blank };
        Cell::Estimate(shown, self.digits)
    }
}
