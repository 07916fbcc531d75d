//! What a policy did: the labels of its decisions, its descriptors, and the experience that it leaves.

use serde::{Deserialize, Serialize};

use super::Policy;
use crate::lm::Tokens;

const EPSILON: f64 = 1e-6;

/// Counts of decisions. Those that are neither advancing, repeated nor regressive are neutral.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    pub decisions: usize,
    pub gathering: usize,
    pub advancing: usize,
    pub repeated: usize,
    pub regressive: usize,
    /// The longest run of actions with no milestone, and the longest in which each reached one.
    pub longest_stall: Vec<String>,
    pub best_run: Vec<String>,
    #[serde(skip)]
    since_milestone: Vec<String>,
    #[serde(skip)]
    run: Vec<String>,
    /// Whether the present run or stall is the longest so far.
    #[serde(skip)]
    is_record: bool,
}

/// What one decision brought.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gain {
    Milestone,
    /// Something new was seen, or the episode's end cut it short.
    Neutral,
    Nothing,
}

impl Behaviour {
    pub(super) fn count(&mut self, action: String, gathers: bool, gain: Gain) {
        self.decisions += 1;
        self.gathering += usize::from(gathers);
        match gain {
            Gain::Milestone => self.advancing += 1,
            Gain::Neutral => {}
            Gain::Nothing if self.since_milestone.contains(&action) => self.repeated += 1,
            Gain::Nothing => self.regressive += 1,
        }
        let (grows, ends, record) = match gain {
            Gain::Milestone => (&mut self.run, &mut self.since_milestone, &mut self.best_run),
            _ => (
                &mut self.since_milestone,
                &mut self.run,
                &mut self.longest_stall,
            ),
        };
        // Copying a long stall at each of its steps would take quadratic time.
        let extends_record = self.is_record && ends.is_empty();
        self.is_record = grows.len() >= record.len();
        if extends_record {
            record.push(action.clone());
        }
        grows.push(action);
        ends.clear();
        keep_longer(record, grows);
    }

    /// Pools the counts of several episodes.
    pub fn join(mut self, other: &Self) -> Self {
        self.decisions += other.decisions;
        self.gathering += other.gathering;
        self.advancing += other.advancing;
        self.repeated += other.repeated;
        self.regressive += other.regressive;
        keep_longer(&mut self.longest_stall, &other.longest_stall);
        keep_longer(&mut self.best_run, &other.best_run);
        self
    }

    /// Interaction intensity and goal-directedness (equations 4 and 5).
    pub fn descriptor(&self) -> [f64; 2] {
        let directed = self.advancing + self.repeated + self.regressive;
        [
            self.gathering as f64 / self.decisions.max(1) as f64,
            self.advancing as f64 / (directed as f64 + EPSILON),
        ]
    }
}

fn keep_longer(record: &mut Vec<String>, other: &[String]) {
    if other.len() > record.len() {
        *record = other.to_vec();
    }
}

/// A template, and how it fared over some episodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    pub policy: Policy,
    pub success: f64,
    pub efficiency: f64,
    pub behaviour: Behaviour,
    pub episodes: usize,
    /// Of writing it and playing them.
    pub tokens: Tokens,
}

impl Experience {
    /// Equation 10.
    pub fn quality(&self, alpha: f64) -> f64 {
        alpha * self.success + (1.0 - alpha) * self.efficiency
    }
}

#[cfg(test)]
mod tests {
    use super::Gain::*;
    use super::*;

    #[test]
    fn each_decision_gets_the_first_label_that_fits() {
        let mut behaviour = Behaviour::default();
        let trace = [
            ("go", Neutral),
            ("go", Nothing),
            ("back", Nothing),
            ("take", Milestone),
            ("go", Nothing),
        ];
        trace
            .into_iter()
            .for_each(|(action, gain)| behaviour.count(action.into(), gain == Neutral, gain));
        assert_eq!(
            (
                behaviour.advancing,
                behaviour.repeated,
                behaviour.regressive
            ),
            (1, 1, 2)
        );
        assert_eq!(
            behaviour.descriptor().map(|x| (x * 1000.0).round()),
            [200.0, 250.0]
        );
        assert_eq!(behaviour.longest_stall, ["go", "go", "back"]);
    }
}
