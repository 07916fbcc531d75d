//! Means with 95% intervals. Episodes of one task, or of one house, succeed and fail together, so each value comes
//! with the name of its cluster.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    /// `None` with fewer than two clusters, or if nothing tells how far the values can vary.
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Cluster {
    size: f64,
    sum: f64,
}

#[derive(Clone)]
struct Clusters(Vec<Cluster>);

impl Clusters {
    fn new(values: &[(&str, f64)]) -> Self {
        let mut clusters: BTreeMap<&str, Cluster> = BTreeMap::new();
        for &(name, value) in values {
            let cluster = clusters.entry(name).or_default();
            cluster.size += 1.0;
            cluster.sum += value;
        }
        Self(clusters.into_values().collect())
    }

    fn total(&self, of: impl Fn(&Cluster) -> f64) -> f64 {
        self.0.iter().fold(0.0, |total, one| total + of(one))
    }

    fn size(&self) -> f64 {
        self.total(|one| one.size)
    }

    fn mean(&self) -> f64 {
        self.total(|one| one.sum) / self.size()
    }

    /// The size of the cluster that an episode lies in, on average.
    fn typical_size(&self) -> f64 {
        self.total(|one| one.size * one.size) / self.size()
    }

    /// Of the mean. A large cluster pulls the mean towards itself, so its residual is scaled up (CR2).
    fn variance(&self) -> f64 {
        let mean = self.mean();
        let size = self.size();
        let square = |one: &Cluster| (one.sum - one.size * mean).powi(2) / (1.0 - one.size / size);
        self.total(square) / (size * size)
    }

    /// The same if the clusters are equal. If not, it is not misled when the few large ones happen to agree.
    fn pooled_variance(&self) -> f64 {
        let count = self.0.len() as f64;
        let centre = self.total(|one| one.sum / one.size) / count;
        let squares = self.total(|one| (one.sum / one.size - centre).powi(2));
        squares / (count - 1.0) / self.effective_count()
    }

    /// Unequal clusters count as fewer equal ones (Kish).
    fn effective_count(&self) -> f64 {
        self.size() / self.typical_size()
    }

    /// The 97.5% quantile of Student's t.
    fn t(&self) -> f64 {
        let freedom = (self.effective_count() - 1.0).max(1.0);
        let t = StudentsT::new(0.0, 1.0, freedom).expect("there is a degree of freedom");
        t.inverse_cdf(0.975)
    }

    /// The ends of the t interval, had there been one more cluster with this value.
    fn bounds_with(&self, value: f64) -> [f64; 2] {
        let size = self.typical_size();
        let mut more = self.clone();
        more.0.push(Cluster {
            size,
            sum: size * value,
        });
        let margin = more.t() * more.variance().sqrt();
        [more.mean() - margin, more.mean() + margin]
    }

    fn estimate(&self, interval: impl FnOnce() -> [f64; 2]) -> Estimate {
        Estimate {
            mean: self.mean(),
            interval: (self.0.len() > 1).then(interval),
        }
    }
}

impl Estimate {
    /// For amounts. As [`Self::between`], with extremes that are moved out to any value beyond them.
    pub fn reaching(values: &[(&str, f64)], [lowest, highest]: [f64; 2]) -> Self {
        let seen = || values.iter().map(|&(_, value)| value);
        let lowest = seen().fold(lowest, f64::min);
        let highest = seen().fold(highest, f64::max);
        let estimate = Self::between(values, [lowest, highest]);
        Self {
            interval: estimate.interval.filter(|_| lowest < highest),
            ..estimate
        }
    }

    /// A cluster-robust t interval, each end of which allows for one more cluster at that extreme, as Clopper and
    /// Pearson's does. A plain t interval is far too narrow when a few clusters carry all the variation.
    pub fn between(values: &[(&str, f64)], [lowest, highest]: [f64; 2]) -> Self {
        let clusters = Clusters::new(values);
        clusters.estimate(|| {
            let [low, _] = clusters.bounds_with(lowest);
            let [_, high] = clusters.bounds_with(highest);
            [low, high]
        })
    }

    /// For values from 0 to 1: Wilson's interval at the effective sample size, which stays within that range and does
    /// not vanish when every episode fails.
    pub fn of_rate(values: &[(&str, f64)]) -> Self {
        let clusters = Clusters::new(values);
        let mean = clusters.mean();
        let spread = mean * (1.0 - mean);
        // How alike a cluster's episodes are can only be told from clusters of both kinds. With few of one, each counts
        // as one episode.
        let with_success = clusters.total(|one| (one.sum > 0.0).into());
        let with_failure = clusters.total(|one| (one.sum < one.size).into());
        let rarer = with_success.min(with_failure).max(1.0);
        let variance = clusters.variance().max(clusters.pooled_variance());
        let size = (spread / variance)
            .min(clusters.size())
            .min(rarer * clusters.effective_count());
        let bound = |t: f64| {
            let pull = t * t / size;
            (mean + pull / 2.0 + t * ((spread + pull / 4.0) / size).sqrt()) / (1.0 + pull)
        };
        let estimate = clusters.estimate(|| {
            let t = clusters.t();
            [bound(-t), bound(t)]
        });
        estimate.within([0.0, 1.0])
    }

    /// Without the part of the interval that no mean can lie in.
    pub fn within(self, [lowest, highest]: [f64; 2]) -> Self {
        let cut = |ends: [f64; 2]| ends.map(|end| end.clamp(lowest, highest));
        Self {
            interval: self.interval.map(cut),
            ..self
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
        // With a second 5, the mean is 3.333, its standard error 0.6667, and t for five degrees of freedom 2.571.
        let once = [("a", 1.0), ("b", 2.0), ("c", 3.0), ("d", 4.0), ("e", 5.0)];
        assert_eq!(
            rounded(Estimate::between(&once, [1.0, 5.0])),
            [0.953, 5.047]
        );
        assert_eq!(
            rounded(Estimate::between(&once.repeat(10), [1.0, 5.0])),
            [0.953, 5.047]
        );
        assert_eq!(
            Estimate::between(&[("a", 1.0), ("a", 2.0)], [1.0, 5.0]),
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
