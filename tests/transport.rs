//! The transport world's rules, on a floor small enough to work out by hand.

use std::sync::Arc;

use tree_planner::experiment::suite::Suite;
use tree_planner::experiment::suites::transport::TransportSuite;
use tree_planner::planner::{Agent, Planner, Rollback, Script, rhp};
use tree_planner::world::transport::{
    CELL_SIZE, Floor, Item, Map, Point, Room, Rules, Scenario, Transport,
};
use tree_planner::world::{Action, Environment, Split};

fn at(x: f64, z: f64) -> Point {
    [x * CELL_SIZE, z * CELL_SIZE]
}

/// A corridor that runs along +z: a kitchen of 12 cells and then a bedroom of 18, with the bed at its far end.
/// The agent starts in the first cell, facing the bed.
fn corridor(targets: &[f64], containers: &[f64]) -> Scenario {
    let room = |kind: &str, from, to| Room {
        kind: Some(kind.into()),
        min: at(0.5, from),
        max: at(1.5, to),
    };
    let rooms = vec![room("Kitchen", -0.5, 11.5), room("Bedroom", 11.5, 29.5)];
    let map = Map::new(Floor {
        origin: [0.0; 2],
        grid: vec!["#.#".into(); 30],
        rooms,
        bed: at(1.0, 29.0),
    })
    .unwrap();
    let items = |name: &str, first: u32, cells: &[f64]| -> Vec<_> {
        (first..)
            .zip(cells)
            .map(|(id, &z)| Item {
                id,
                name: name.into(),
                position: at(1.0, z),
            })
            .collect()
    };
    Scenario::new(
        Arc::new(map),
        at(1.0, 0.0),
        &items("pear", 1, targets),
        &items("tray", 11, containers),
    )
    .unwrap()
}

fn offered(world: &Transport) -> Vec<String> {
    world
        .menu()
        .unwrap()
        .entries
        .iter()
        .map(|entry| entry.action.to_string())
        .collect()
}

fn action(world: &Transport, line: &str) -> Action {
    Action::parse(line, &world.schema().verbs).unwrap()
}

/// The frames that the steps take.
fn act(world: &mut Transport, lines: &[&str]) -> u32 {
    let start = world.body.clock();
    for line in lines {
        world
            .step(&action(world, line))
            .unwrap_or_else(|why| panic!("{line}: {why:?}"));
    }
    world.body.clock() - start
}

const TARGET: &str = "[Grasp] <target> (1)";
const BEDROOM: &str = "[GoTo] <bedroom> (1)";

#[test]
fn only_what_lies_ahead_at_the_right_distance_is_seen() {
    // At 0.98, 1.47, 4.9 and 5.39 metres.
    let scenario = corridor(&[2.0, 3.0, 10.0, 11.0], &[]);
    let world = Transport::new(&scenario, Rules::default());
    assert_eq!(
        offered(&world),
        [
            "[Grasp] <pear> (2)",
            "[Grasp] <pear> (3)",
            "[GoTo] <bedroom> (2000)",
            "[Explore]"
        ]
    );
    let state = world.menu().unwrap().state;
    assert!(
        state.contains("<pear> (2)") && !state.contains("(1)") && !state.contains("(4)"),
        "{state}"
    );
}

#[test]
fn each_primitive_costs_its_frames_and_a_target_counts_while_still_in_hand() {
    let scenario = corridor(&[6.0, 7.0], &[5.0]);
    let mut world = Transport::new(&scenario, Rules::default());
    // Three steps bring the tray within a metre.
    assert_eq!(act(&mut world, &["[Grasp] <tray> (11)"]), 3 * 12 + 7);
    assert_eq!(act(&mut world, &[TARGET, "[PutIn]"]), 12 + 7 + 51);
    // The bed comes into sight at ten metres, in cell 9, which ends the walk.
    assert_eq!(act(&mut world, &[BEDROOM]), 5 * 12);
    assert_eq!(act(&mut world, &["[Deliver]"]), 17 * 12 + 32);
    // It counted in cell 23, three metres from the bed.
    let frame = f64::from(43 + 70 + 60 + 14 * 12);
    assert_eq!(
        (world.body.transport_rate(), world.body.efficiency()),
        (0.5, (1.0 - frame / 2000.0) / 2.0)
    );
    // Turning round takes twelve turns, and the tray is used up.
    assert_eq!(
        offered(&world),
        ["[Grasp] <pear> (2)", "[GoTo] <kitchen> (1000)", "[Explore]"]
    );
    assert_eq!(act(&mut world, &[TARGET]), 12 * 2 + 17 * 12 + 7);
}

#[test]
fn a_container_takes_three_and_the_load_is_a_setting() {
    let scenario = corridor(&[5.0; 5], &[5.0]);
    for (load, fourth) in [(4, true), (3, false)] {
        let mut world = Transport::new(
            &scenario,
            Rules {
                load,
                ..Rules::default()
            },
        );
        act(
            &mut world,
            &[
                "[Grasp] <container> (1)",
                TARGET,
                "[PutIn]",
                TARGET,
                "[PutIn]",
                TARGET,
                "[PutIn]",
            ],
        );
        assert_eq!(world.step(&action(&world, TARGET)).is_ok(), fourth);
        assert!(
            world.step(&action(&world, "[PutIn]")).is_err()
                && world.step(&action(&world, TARGET)).is_err()
        );
    }
}

#[test]
fn the_episode_ends_with_the_primitive_that_reaches_the_cap() {
    let scenario = corridor(&[10.0], &[]);
    let mut world = Transport::new(
        &scenario,
        Rules {
            frames: 30,
            ..Rules::default()
        },
    );
    assert_eq!(act(&mut world, &[TARGET]), 36);
    assert!(
        world.is_over()
            && world.milestones() == 0
            && world.step(&action(&world, "[Explore]")).is_err()
    );
}

#[test]
fn no_rollback_refunds_frames_and_only_a_restore_forgets() {
    let scenario = corridor(&[5.0], &[]);
    // The walk to the bed's first sighting takes nine steps.
    let modes = [
        (Rollback::InPlace, 108, 9.0, true),
        (Rollback::WalkBack, 2 * 108 + 24, 0.0, true),
        (Rollback::Restore, 108, 0.0, false),
    ];
    for (mode, clock, cell, knows_bed) in modes {
        let (mut world, listener) = (Transport::new(&scenario, Rules::default()), &mut drop);
        let go = action(&world, BEDROOM);
        let mut agent = Agent::new(&mut world, listener);
        agent.act(&go).unwrap();
        agent.roll_back(0, mode).unwrap();
        assert!(agent.history().is_empty());
        assert_eq!(
            !agent.menu().unwrap().state.contains("not found the bed"),
            knows_bed,
            "{mode:?}"
        );
        assert_eq!(
            (world.body.clock(), world.body.position()),
            (clock, at(1.0, cell)),
            "{mode:?}"
        );
    }
}

#[test]
fn on_the_built_in_suite_greedy_beats_rhp_and_rhp_beats_chance() {
    let suite = TransportSuite::built_in().unwrap();
    let catalog = suite.catalog();
    assert_eq!(
        [Split::Test, Split::Train].map(|split| catalog.of(split).count()),
        [24, 24]
    );
    assert!(catalog.of(Split::Test).all(|(_, test)| {
        catalog
            .of(Split::Train)
            .all(|(_, train)| train.house != test.house)
    }));
    let rate = |play: &dyn Fn(&mut Transport, u64)| {
        let rates = (0..).zip(suite.scenarios()).map(|(seed, scenario)| {
            let mut world = Transport::new(scenario, Rules::default());
            play(&mut world, seed);
            world.body.transport_rate()
        });
        rates.sum::<f64>() / 48.0
    };
    let script = |mut script: Script, world: &mut Transport| {
        _ = script.run(&mut Agent::new(world, &mut drop)).unwrap()
    };
    let greedy = rate(&|world, _| script(Script::Greedy, world));
    let rules = rate(&|world, seed| rhp(&mut world.body, seed, &mut drop));
    let chance = rate(&|world, seed| script(Script::random(seed), world));
    assert!(
        greedy > rules + 0.1 && rules > chance + 0.1,
        "{greedy} {rules} {chance}"
    );
}
