//! How often the 95% intervals hold the truth, in seeded simulations with the shapes of the real suites.
//! `cargo test --test intervals -- --nocapture` prints each figure.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tree_planner::report::{Estimate, Scale};

const TRIALS: usize = 1000;
/// Three standard errors of so many trials below 95%.
const LEAST: f64 = 0.93;

/// The sizes of the clusters. The last are as unequal as the tasks of EAI.
fn designs() -> [(&'static str, Vec<usize>); 4] {
    let unequal = (0..26).map(|rank| 1 + 34 * (25 - rank) * (25 - rank) / 625);
    [
        ("6 clusters of 4", vec![4; 6]),
        ("8 clusters of 1", vec![1; 8]),
        ("38 clusters of 4", vec![4; 38]),
        ("26 unequal clusters", unequal.collect()),
    ]
}

/// Over all the designs. An episode shares its cluster's draw with the probability `alike`.
fn lowest_coverage<T: Copy>(
    name: &str,
    truth: f64,
    estimate: impl Fn(&[(&str, T)]) -> Estimate,
    draw: impl Fn(&mut ChaCha8Rng) -> T,
) -> f64 {
    let mut lowest: f64 = 1.0;
    let names: Vec<_> = (0..38).map(|number| number.to_string()).collect();
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for (design, sizes) in designs() {
        for alike in [0.7, 0.95] {
            let mut covered = 0;
            for _ in 0..TRIALS {
                let mut values = Vec::new();
                for (cluster, &size) in names.iter().zip(&sizes) {
                    let common = draw(&mut random);
                    for _ in 0..size {
                        let shares = random.random_bool(alike);
                        let value = if shares { common } else { draw(&mut random) };
                        values.push((cluster.as_str(), value));
                    }
                }
                let [low, high] = estimate(&values).interval.unwrap();
                covered += usize::from((low..=high).contains(&truth));
            }
            let coverage = covered as f64 / TRIALS as f64;
            println!("{name}, {design}, {alike} alike: {coverage:.3}");
            lowest = lowest.min(coverage);
        }
    }
    lowest
}

#[test]
fn a_difference_of_rates_is_covered() {
    for (wins, losses) in [(0.03, 0.0), (0.1, 0.0), (0.2, 0.0), (0.6, 0.0), (0.3, 0.2)] {
        let draw = |random: &mut ChaCha8Rng| match random.random::<f64>() {
            luck if luck < wins => [1.0, 0.0],
            luck if luck < wins + losses => [0.0, 1.0],
            _ => [0.0, 0.0],
        };
        let name = format!("{wins} wins less {losses} losses");
        let coverage = lowest_coverage(
            &name,
            wins - losses,
            |values| Scale::Rate.difference(values),
            draw,
        );
        assert!(coverage >= LEAST, "{coverage}");
    }
}

#[test]
fn a_rate_is_covered() {
    for rate in [0.05, 0.2, 0.5, 0.9] {
        let draw = |random: &mut ChaCha8Rng| random.random_bool(rate).into();
        let coverage = lowest_coverage(
            &format!("a rate of {rate}"),
            rate,
            |values| Scale::Rate.mean(values),
            draw,
        );
        assert!(coverage >= LEAST, "{coverage}");
    }
}

/// The share of ten targets that arrive, each with this probability.
fn delivered(random: &mut ChaCha8Rng, chance: f64) -> f64 {
    (0..10).filter(|_| random.random_bool(chance)).count() as f64 / 10.0
}

#[test]
fn a_transport_rate_and_its_difference_are_covered() {
    for chance in [0.02, 0.45] {
        let draw = |random: &mut ChaCha8Rng| delivered(random, chance);
        let name = format!("a transport rate of {chance}");
        let coverage = lowest_coverage(&name, chance, |values| Scale::Share.mean(values), draw);
        assert!(coverage >= LEAST, "{coverage}");
        let less = |random: &mut ChaCha8Rng| [draw(random), delivered(random, chance / 2.0)];
        let name = format!("{name} less its half");
        let coverage = lowest_coverage(
            &name,
            chance / 2.0,
            |values| Scale::Share.difference(values),
            less,
        );
        assert!(coverage >= LEAST, "{coverage}");
    }
}

/// Checks the mean of a figure, and its difference from another that is drawn on its own. Each comes with its true mean.
fn assert_covered(
    name: &str,
    scale: Scale,
    (truth, draw): (f64, impl Fn(&mut ChaCha8Rng) -> f64),
    (other_truth, other): (f64, impl Fn(&mut ChaCha8Rng) -> f64),
) {
    let coverage = lowest_coverage(name, truth, |values| scale.mean(values), &draw);
    assert!(coverage >= LEAST, "{coverage}");
    let coverage = lowest_coverage(
        &format!("{name} less another"),
        truth - other_truth,
        |pairs| scale.difference(pairs),
        |random| [draw(random), other(random)],
    );
    assert!(coverage >= LEAST, "{coverage}");
}

/// Values close to `usual`, of which one in ten is `rare` instead, and their mean.
fn mostly(usual: f64, rare: f64) -> (f64, impl Fn(&mut ChaCha8Rng) -> f64) {
    let draw = move |random: &mut ChaCha8Rng| {
        let centre = if random.random_bool(0.1) { rare } else { usual };
        centre * random.random_range(0.95..1.05)
    };
    (0.9 * usual + 0.1 * rare, draw)
}

#[test]
fn a_share_that_is_rarely_far_off_is_covered() {
    assert_covered(
        "a rare failure",
        Scale::Share,
        mostly(0.9, 0.1),
        mostly(0.9, 0.9),
    );
    assert_covered(
        "a rare success",
        Scale::Share,
        mostly(0.1, 0.9),
        mostly(0.1, 0.1),
    );
}

/// No method can hold for every long tail, since a few clusters may not show it at all.
#[test]
fn a_skewed_cost_and_its_difference_are_covered() {
    let cost = |random: &mut ChaCha8Rng| -(1.0 - random.random::<f64>()).ln();
    let half = |random: &mut ChaCha8Rng| cost(random) / 2.0;
    assert_covered(
        "an exponential cost",
        Scale::Amount,
        (1.0, cost),
        (0.5, half),
    );
    assert_covered(
        "a runaway cost",
        Scale::Amount,
        mostly(1.0, 10.0),
        mostly(1.0, 1.0),
    );
}

#[test]
fn shares_that_nearly_agree_are_as_uncertain_as_those_that_do() {
    for last in [0.9, 0.89] {
        let houses = ["a", "b", "c", "d", "e"].map(|house| (house, 0.9));
        let values = [&houses[..], &[("f", last)]].concat();
        let interval = Scale::Share.mean(&values).interval.unwrap();
        assert_eq!(interval.map(|end| (end * 1e2).round()), [46.0, 95.0]);
    }
}

/// The interval of differences that each have a cluster of their own.
fn interval(scale: Scale, differences: &[f64]) -> Option<[f64; 2]> {
    let names: Vec<_> = (0..differences.len())
        .map(|task| task.to_string())
        .collect();
    let values = names.iter().map(String::as_str).zip(
        differences
            .iter()
            .map(|&less| [less.max(0.0), -less.min(0.0)]),
    );
    scale.difference(&values.collect::<Vec<_>>()).interval
}

#[test]
fn a_paired_interval_is_possible_and_claims_no_certainty() {
    let wins = |wins: usize, tasks: usize| {
        let differences: Vec<_> = (0..tasks).map(|task| f64::from(task < wins)).collect();
        interval(Scale::Rate, &differences).unwrap()
    };
    // With one more task at 1, the mean and its standard error are both 1/39, and t is 2.024.
    assert_eq!(wins(0, 38).map(|end| (end * 1e3).round()), [-78.0, 78.0]);
    // The sign test has p = 0.125 for four wins, and p = 0.008 for eight.
    assert_eq!(wins(4, 38).map(|end| (end * 1e3).round()), [-38.0, 238.0]);
    assert!(wins(8, 38)[0] > 0.0);
    assert_eq!(wins(5, 8)[1], 1.0);
    assert_eq!(interval(Scale::Rate, &[-1.0, 0.5]), Some([-1.0, 1.0]));
    assert_eq!(
        interval(Scale::Share, &[0.5 - 0.2, 0.4 - 0.1]),
        Some([-1.0, 1.0])
    );
    assert_eq!(interval(Scale::Amount, &[0.0, 0.0]), None);
}
