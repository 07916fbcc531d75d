//! Means with 95% intervals. Episodes of one task succeed and fail together, so the task is the unit.

use std::collections::BTreeMap;

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    /// `None` with fewer than two tasks.
    pub interval: Option<[f64; 2]>,
}

/// A mean with its cluster-robust variance.
struct Clustered {
    mean: f64,
    variance: f64,
    tasks: f64,
    /// The 97.5% quantile of Student's t, with one degree of freedom less than there are tasks.
    t: Option<f64>,
}

impl Clustered {
    fn new(values: &[(&str, f64)]) -> Self {
        let count = values.len() as f64;
        let (mean, mut residuals) = (
            values.iter().fold(0.0, |sum, (_, value)| sum + value) / count,
            BTreeMap::new(),
        );
        values
            .iter()
            .for_each(|&(task, value)| *residuals.entry(task).or_insert(0.0) += value - mean);
        let (tasks, squares) = (
            residuals.len() as f64,
            residuals.values().map(|sum| sum * sum).sum::<f64>(),
        );
        let t = StudentsT::new(0.0, 1.0, tasks - 1.0)
            .ok()
            .map(|t| t.inverse_cdf(0.975));
        Self {
            mean,
            variance: tasks / (tasks - 1.0) * squares / (count * count),
            tasks,
            t,
        }
    }
}

impl Estimate {
    /// Each value comes with its task.
    pub fn of(values: &[(&str, f64)]) -> Self {
        let Clustered {
            mean, variance, t, ..
        } = Clustered::new(values);
        Self {
            mean,
            interval: t.map(|t| [-t, t].map(|t| mean + t * variance.sqrt())),
        }
    }

    /// For values from 0 to 1: Wilson's interval at the effective sample size, which stays within that range and does
    /// not vanish when every episode fails.
    pub fn of_rate(values: &[(&str, f64)]) -> Self {
        let Clustered {
            mean,
            variance,
            tasks,
            t,
        } = Clustered::new(values);
        let spread = mean * (1.0 - mean);
        // How alike a task's episodes are can only be told from tasks of both kinds. With few of one, each counts as one.
        let tasks_with = |test: fn(f64) -> bool| {
            values
                .iter()
                .filter(|(_, value)| test(*value))
                .unique_by(|(task, _)| task)
                .count()
        };
        let rarer = tasks_with(|value| value > 0.0)
            .min(tasks_with(|value| value < 1.0))
            .max(1);
        let size = (spread / variance)
            .min(values.len() as f64)
            .min(tasks * rarer as f64);
        let bound = |t: f64| {
            let pull = t * t / size;
            ((mean + pull / 2.0 + t * ((spread + pull / 4.0) / size).sqrt()) / (1.0 + pull))
                .clamp(0.0, 1.0)
        };
        Self {
            mean,
            interval: t.map(|t| [bound(-t), bound(t)]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(estimate: Estimate) -> [f64; 2] {
        estimate
            .interval
            .unwrap()
            .map(|bound| (bound * 1000.0).round() / 1000.0)
    }

    #[test]
    fn repeats_of_a_task_do_not_narrow_the_interval() {
        // The mean is 3, its standard error 0.7071, and t for four degrees of freedom 2.776.
        let once = [("a", 1.0), ("b", 2.0), ("c", 3.0), ("d", 4.0), ("e", 5.0)];
        assert_eq!(rounded(Estimate::of(&once)), [1.037, 4.963]);
        assert_eq!(rounded(Estimate::of(&once.repeat(10))), [1.037, 4.963]);
        assert_eq!(
            Estimate::of(&[("a", 1.0), ("a", 2.0)]),
            Estimate {
                mean: 1.5,
                interval: None
            }
        );
    }

    #[test]
    fn a_rate_of_zero_is_still_uncertain() {
        // t^2 / (n + t^2)
        let failures = ["a", "b", "c", "d", "e"].map(|task| (task, 0.0));
        assert_eq!(
            rounded(Estimate::of_rate(&failures.repeat(3))),
            [0.0, 0.607]
        );
        let one_success = [&failures.repeat(30)[..], &[("a", 1.0)]].concat();
        assert!(rounded(Estimate::of_rate(&one_success))[1] > 0.607);
    }
}
