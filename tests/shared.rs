//! Checks against recordings of the reference simulator, which are kept beside the repository in `../shared`.

mod support {
    pub mod gold;
    pub mod traces;
}

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use support::{
    gold::run_gold,
    traces::{Recordings, steps},
};
use tree_planner::{
    experiment::suite::Suite,
    text,
    world::virtualhome::{Household, Record, parse_script},
};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/virtualhome")
}

fn replay(household: &mut Household, action: &Value) -> Record {
    household.replay(&parse_script(action.as_str().unwrap()).unwrap().remove(0).by_id())
}

#[test]
fn every_recorded_step_matches_in_every_field() {
    let recordings = Recordings::open(&folder());
    let mut count = 0;
    for trace in recordings.traces() {
        let graph = recordings.start(&trace);
        let mut household = Household::new(&graph).unwrap();
        assert_eq!(json!([graph.nodes.len(), graph.edges.len()]), json!([trace["node_count"], trace["edge_count"]]));
        assert_eq!(json!(household.simulator().visible_ids()), trace["visible_at_start"], "{}", trace["id"]);
        for (at, step) in steps(&trace).iter().enumerate() {
            assert_eq!(json!(replay(&mut household, &step["action"])), *step, "{}, step {at}", trace["id"]);
            count += 1;
        }
    }
    assert_eq!(count, 36_402);
}

#[test]
fn what_crashes_the_reference_is_an_ordinary_failure() {
    let recordings = Recordings::open(&folder());
    let crashes: Vec<Value> = text::read_json(&folder().join("traces/crashes.json")).unwrap();
    assert_eq!(crashes.len(), 8);
    for crash in crashes {
        let mut household = Household::new(&recordings.start(&crash)).unwrap();
        let (last, earlier) = crash["actions"].as_array().unwrap().split_last().unwrap();
        assert!(earlier.iter().all(|action| replay(&mut household, action).ok), "{crash}");
        let record = replay(&mut household, last);
        assert!(!record.ok && !record.error.is_empty() && record.edges_removed.is_empty(), "{crash}");
    }
}

#[test]
fn gold_succeeds_on_every_entry() {
    for (file, entries) in [("suite35.json", 140), ("dev.json", 35)] {
        let suite = Suite::load(folder().join(file).to_str().unwrap(), None).unwrap();
        assert_eq!(suite.entries.len(), entries);
        suite.entries.iter().for_each(run_gold);
    }
}
