//! Steps a second over the recorded traces, without output: `cargo bench --bench simulator -- FOLDER`.

#[path = "../tests/support/traces.rs"]
mod traces;

use std::{path::Path, time::Instant};

use anyhow::{Result, ensure};
use traces::{Recordings, steps};
use tree_planner::world::{
    Action,
    virtualhome::{Simulator, parse_script},
};

const ROUNDS: usize = 21;

fn main() -> Result<()> {
    let Some(folder) = std::env::args().skip(1).find(|arg| !arg.starts_with('-')) else {
        eprintln!(
            "skipped: give the folder that holds traces/, as in cargo bench --bench simulator -- FOLDER"
        );
        return Ok(());
    };
    let folder = Path::new(&folder);
    ensure!(
        folder.join("traces").is_dir(),
        "{} has no folder traces/",
        folder.display()
    );
    let recordings = Recordings::open(folder);
    let (mut runs, mut count, mut expected) = (Vec::new(), 0, 0);
    for trace in recordings.traces() {
        let script: Vec<_> = steps(&trace)
            .iter()
            .filter_map(|step| step["action"].as_str())
            .collect();
        let actions: Vec<Action> = parse_script(&script.join("\n"))?
            .into_iter()
            .map(|line| line.action)
            .collect();
        count += actions.len();
        expected += steps(&trace)
            .iter()
            .filter(|step| step["ok"] == true)
            .count();
        runs.push((Simulator::new(&recordings.start(&trace))?, actions));
    }
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (round, mut stepping, mut succeeded) = (Instant::now(), 0.0, 0);
        for (start, actions) in &runs {
            let mut house = start.clone();
            let clock = Instant::now();
            succeeded += actions.iter().filter(|action| house.step(action)).count();
            stepping += clock.elapsed().as_secs_f64();
        }
        ensure!(
            succeeded == expected,
            "{succeeded} steps succeeded, and {expected} in the recordings"
        );
        rounds.push([stepping, round.elapsed().as_secs_f64()]);
    }
    println!(
        "{count} steps in {} traces, median of {ROUNDS} rounds",
        runs.len()
    );
    for (at, label) in ["stepping alone", "with a copy of the house for each trace"]
        .into_iter()
        .enumerate()
    {
        rounds.sort_by(|a, b| a[at].total_cmp(&b[at]));
        println!(
            "{:>10.0} steps/s  {label}",
            count as f64 / rounds[ROUNDS / 2][at]
        );
    }
    Ok(())
}
