//! Any text, as each kind of file that people write, gives a result or an error and never a panic.
//! Its first character names the kind.

#![no_main]

use tree_planner::experiment::suites::transport::TransportSuite;
use tree_planner::experiment::{suites::household::HouseholdSuite, sweep::Experiment};
use tree_planner::planner::{Agent, Planner, Script, rhp};
use tree_planner::qd::{self, Archive};
use tree_planner::world::transport::{Body, Rules, Transport};
use tree_planner::world::virtualhome::{Graph, Household, house, parse_script};

thread_local! {
    static HOUSE: Household = Household::new(&house("flat").unwrap()).unwrap();
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((kind, text)) = text.split_at_checked(1) else {
        return;
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let head = if kind == "t" {
        "format = 'tree-planner-transport/1'\n"
    } else {
        ""
    };
    std::fs::write(&file, [head, text].concat()).unwrap();
    let (path, name) = (file.path(), file.path().to_str().unwrap());
    match kind {
        "s" => {
            let mut house = HOUSE.with(Household::clone);
            parse_script(text)
                .iter()
                .flatten()
                .for_each(|line| drop(house.replay(line)));
        }
        "h" => drop(Graph::load(path).and_then(|graph| Household::new(&graph))),
        "u" => drop(HouseholdSuite::load(name, None)),
        "e" => drop(Experiment::load(name)),
        "p" => drop(qd::seeds(Some(path), "any")),
        "a" => drop(Archive::load(Some(path), "transport")),
        "t" => {
            let Ok(suite) = TransportSuite::parse(path, &[head, text].concat()) else {
                return;
            };
            for scenario in suite.scenarios() {
                let rules = Rules {
                    frames: 300,
                    load: 4,
                };
                rhp(&mut Body::new(scenario, rules), 0, &mut drop);
                Script::random(0)
                    .run(&mut Agent::new(
                        &mut Transport::new(scenario, rules),
                        &mut drop,
                    ))
                    .unwrap();
            }
        }
        _ => {}
    }
});
