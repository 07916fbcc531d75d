//! The solver in a world that it has never met, and what a house lets it know.

use itertools::Itertools;
use tree_planner::domain::{
    Acquaintance, Domain, Fact, Knowledge, Literal, Solver, Thing, ThingId,
};
use tree_planner::world::virtualhome::{Household, house, verbs};
use tree_planner::world::{Action, Described, Environment};

/// Blocks, with a verb of three objects.
const BLOCKS: &str = r#"
functions = []
locations = []
states = {}
prepositions = {}
obstacles = { block = "{} is not a block" }

[[operators]]
verbs = ["shift"]
takes = ["x", "from", "to"]
given = ["block x", "place from", "place to"]
needs = ["on x from", "clear x", "clear to"]
achieves = ["on x to", "clear from"]
causes = ["not on x from", "not clear to"]
"#;

/// Blocks 0 to 2 and pads 3 to 5. Block 2 is on block 0, as in Sussman's anomaly.
fn blocks() -> (Domain, Knowledge) {
    let thing = Thing {
        kind: "thing".into(),
        acquaintance: Acquaintance::InSight,
        can_hide: false,
    };
    let mut knowledge = Knowledge {
        things: vec![thing; 6],
        ..Knowledge::default()
    };
    for (predicate, things) in [
        ("block", &[0, 1, 2][..]),
        ("place", &[0, 1, 2, 3, 4, 5]),
        ("clear", &[1, 2, 5]),
    ] {
        knowledge.facts.extend(
            things
                .iter()
                .map(|&thing| Fact::new(predicate, &[ThingId(thing)])),
        );
    }
    knowledge
        .facts
        .extend([on(0, 3), on(1, 4), on(2, 0)].map(|literal| literal.fact));
    (toml::from_str(BLOCKS).unwrap(), knowledge)
}

fn on(above: usize, below: usize) -> Literal {
    Fact::new("on", &[ThingId(above), ThingId(below)]).into()
}

#[test]
fn goals_that_get_in_each_others_way_are_solved_together() {
    let (domain, knowledge) = blocks();
    let plan = Solver::new(&domain, &knowledge)
        .solve(&[on(0, 1), on(1, 2)])
        .unwrap();
    let moves = plan
        .steps
        .iter()
        .map(|step| step.args.iter().map(|thing| thing.0).collect_vec());
    assert_eq!(moves.collect_vec(), [[2, 0, 5], [1, 4, 2], [0, 3, 1]]);
}

#[test]
fn what_cannot_be_has_no_plan() {
    let (domain, knowledge) = blocks();
    let solver = Solver::new(&domain, &knowledge);
    assert!(solver.solve(&[on(0, 1), on(1, 0)]).is_none());
    assert_eq!(
        solver.obstacle(&on(3, 1)),
        Some(("{} is not a block", vec![ThingId(3)]))
    );
    let forbidden = [on(2, 5), on(2, 1)];
    assert!(solver.is_reachable(&on(0, 1)));
    let bound = Solver {
        forbidden: &forbidden,
        ..solver
    }
    .solve(&[on(0, 1)])
    .unwrap();
    assert!(
        bound
            .steps
            .iter()
            .flat_map(|step| step.effects())
            .all(|effect| !forbidden.contains(effect))
    );
}

#[test]
fn the_agent_knows_only_what_it_has_seen() {
    let mut world = Household::new(&house("cottage").unwrap()).unwrap();
    let mut knows_after = |step: &str| {
        world.step(&Action::parse(step, &verbs()).unwrap()).unwrap();
        let knowledge = world.knowledge();
        let is_known = |kind| {
            knowledge
                .ids()
                .any(|thing| knowledge[thing].kind == kind && !knowledge.is_supposed(thing))
        };
        ["apple", "milk", "bed"].map(is_known)
    };
    assert_eq!(knows_after("[Walk] <couch> (1)"), [false, false, false]);
    assert_eq!(knows_after("[Walk] <fridge> (1)"), [true, false, false]);
    assert_eq!(knows_after("[Open] <fridge> (1)"), [true, true, false]);
    assert_eq!(knows_after("[Close] <fridge> (1)"), [true, true, false]);
}
