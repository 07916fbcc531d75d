//! The check that every reference plan must pass.

use tree_planner::experiment::{episode::Score, suites::household::Entry};

/// Checks that an entry starts with no goal met, and that its reference plan meets them all.
pub fn run_gold(entry: &Entry) {
    let (mut household, gold) = (entry.household().unwrap(), entry.gold().unwrap());
    assert_eq!(
        entry.score(&household),
        Score {
            sr: false,
            sr_lenient: false,
            gcr: 0.0
        },
        "{}",
        entry.id
    );
    gold.run(&mut household).expect(&entry.id);
    assert_eq!(
        entry.score(&household),
        Score {
            sr: true,
            sr_lenient: true,
            gcr: 1.0
        },
        "{}",
        entry.id
    );
}
