//! Checks against recordings of the reference simulator and LLaMA-2's vocabulary, which are kept beside the repository in `../shared`.

mod support {
    pub mod gguf;
    pub mod gold;
    pub mod llama_2;
    pub mod tiny;
    pub mod traces;
}

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use support::{
    gold::run_gold,
    llama_2,
    traces::{Recordings, steps},
};
use tree_planner::{
    experiment::{import, suites::household::HouseholdSuite},
    experiment::{suite::Suite, suites::transport::TransportSuite},
    lm::{Engine, LanguageModel, Message, Options, Role, Sampling, chat_template},
    planner::rhp,
    text,
    world::Split,
    world::transport::{Body, Kind, Rules, Scenario, Thing},
    world::virtualhome::{Household, Record, parse_script},
};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/virtualhome")
}

fn replay(household: &mut Household, action: &Value) -> Record {
    household.replay(
        &parse_script(action.as_str().unwrap())
            .unwrap()
            .remove(0)
            .by_id(),
    )
}

#[test]
fn every_recorded_step_matches_in_every_field() {
    let recordings = Recordings::open(&folder());
    let mut count = 0;
    for trace in recordings.traces() {
        let graph = recordings.start(&trace);
        let mut household = Household::new(&graph).unwrap();
        assert_eq!(
            json!([graph.nodes.len(), graph.edges.len()]),
            json!([trace["node_count"], trace["edge_count"]])
        );
        assert_eq!(
            json!(household.simulator().visible_ids()),
            trace["visible_at_start"],
            "{}",
            trace["id"]
        );
        for (at, step) in steps(&trace).iter().enumerate() {
            assert_eq!(
                json!(replay(&mut household, &step["action"])),
                *step,
                "{}, step {at}",
                trace["id"]
            );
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
        assert!(
            earlier
                .iter()
                .all(|action| replay(&mut household, action).ok),
            "{crash}"
        );
        let record = replay(&mut household, last);
        // A house with no `BETWEEN` edge left is one of VirtualHome 2.x, whose rooms need no doors.
        if crash["why"] == "the current room has no door" {
            assert!(record.ok, "{crash}");
            continue;
        }
        assert!(
            !record.ok && !record.error.is_empty() && record.edges_removed.is_empty(),
            "{crash}"
        );
    }
}

#[test]
fn gold_succeeds_on_every_entry() {
    for (file, entries) in [("suite35.json", 140), ("dev.json", 35)] {
        let suite = HouseholdSuite::load(folder().join(file).to_str().unwrap(), None).unwrap();
        assert_eq!(suite.entries().len(), entries);
        suite.entries().iter().for_each(run_gold);
    }
}

#[test]
fn tdw_mat_imports_as_recorded_and_rhp_scores_as_in_the_paper() {
    let (source, scratch) = (folder().join("../tdw-mat"), tempfile::tempdir().unwrap());
    let file = scratch.path().join("tdw-mat.json");
    import::tdw_mat(&source, &source.join("geometry/upstream/magnebot"), &file).unwrap();
    let suite = TransportSuite::parse(&file, &text::read(&file).unwrap()).unwrap();
    let [facts, plans]: [Value; 2] = ["calibration/episode_facts.json", "geometry/floorplans.json"]
        .map(|name| text::read_json(&source.join(name)).unwrap());
    let is_near = |ours: [f64; 2], theirs: [&Value; 2]| {
        (0..2).all(|i| (ours[i] - theirs[i].as_f64().unwrap()).abs() < 0.003)
    };
    let mut rates = Vec::new();
    for split in [Split::Train, Split::Test] {
        assert_eq!(suite.catalog().of(split).count(), 24);
        for ((index, case), facts) in suite
            .catalog()
            .of(split)
            .zip(facts[split.to_string()].as_array().unwrap())
        {
            let scenario @ Scenario { map, things, .. } = &suite.scenarios()[index];
            let plan = &plans["floorplans"][&case.house[..1]];
            let layout = &plan["layouts"][&case.house[2..]];
            assert_eq!(json!(map.floor.grid), layout["occupancy"]);
            assert!(is_near(
                map.floor.bed,
                [0, 1].map(|axis| &layout["bed"]["position"][axis])
            ));
            for (ours, theirs) in map
                .floor
                .rooms
                .iter()
                .zip(plan["rooms"].as_array().unwrap())
            {
                assert!(
                    is_near(ours.min, [&theirs["x_min"], &theirs["z_min"]])
                        && is_near(ours.max, [&theirs["x_max"], &theirs["z_max"]])
                );
            }
            let listed = |kind| {
                let fact = |thing: &Thing| json!({ "id": thing.item.id, "name": thing.item.name, "room": thing.room, "cell": map.coordinates(thing.cell) });
                things
                    .iter()
                    .filter(|thing| thing.kind == kind)
                    .map(fact)
                    .collect::<Vec<_>>()
            };
            let ours = json!({
                "task": case.group, "start_cell": map.coordinates(scenario.start), "start_room": map.room(map.centre(scenario.start)),
                "bed_room": things[scenario.bed()].room, "targets": listed(Kind::Target), "containers": listed(Kind::Container),
            });
            ours.as_object()
                .unwrap()
                .iter()
                .for_each(|(key, value)| assert_eq!(*value, facts[key], "{key} of {}", case.id));
            for seed in (0..10).filter(|_| split == Split::Test) {
                let mut body = Body::new(scenario, Rules::default());
                rhp(&mut body, seed, &mut drop);
                rates.push(body.transport_rate());
            }
        }
    }
    let mean = rates.iter().sum::<f64>() / 240.0;
    assert!((0.22..=0.33).contains(&mean), "{mean}");
}

#[test]
fn llama_2_is_tokenized_as_in_llama_cpp() {
    let vocabulary = folder().join("../tokenizers/ggml-vocab-llama-spm.gguf");
    let (folder, file) = llama_2::models(&vocabulary);
    for model in [folder.path(), &file] {
        assert!(llama_2::check_ids(&vocabulary, model, &[1]) > 40);
    }

    // A forced reply starts with the one token for " [", and no later part of it gains a space.
    let options = Options {
        chat_template: chat_template("llama-2").ok(),
        ..Options::default()
    };
    let engine = Engine::load(&file, &options).unwrap();
    let session = engine.session();
    let prompt = session
        .chat(&[Message {
            role: Role::User,
            content: "Go".into(),
        }])
        .unwrap();
    let grammar = Some(r"\[Walk\] <café> \([12]\)\n\[End\]".into());
    let sample = session
        .sample(
            &prompt,
            &Sampling {
                grammar,
                ..Sampling::default()
            },
        )
        .unwrap()
        .remove(0);
    assert_eq!(sample.text.replace('2', "1"), "[Walk] <café> (1)\n[End]");
    assert_eq!(
        sample.tokens + 1,
        engine.tokenize(&sample.text).unwrap().len()
    );
}
