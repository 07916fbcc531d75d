//! What must hold for any input. The cases are seeded, so a failure repeats.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use tree_planner::domain::{Knowledge, Literal, Solver, Step};
use tree_planner::qd::{Added, Archive, Elite};
use tree_planner::world::virtualhome::{Household, house, house_names, parse_script, verbs};
use tree_planner::world::{Action, Described, Environment, Object, StepId};

fn action() -> impl Strategy<Value = Action> {
    let object = ("[a-zäöü杯][a-z_]{0,6}", any::<u32>())
        .prop_map(|(class, number)| Object { class, number });
    (select(verbs()), vec(object, 2)).prop_map(|(verb, args)| Action {
        verb: verb.name,
        args: args[..verb.arity].into(),
    })
}

/// A use of a verb on things that the agent has seen, picked from all that the domain allows.
fn some_use(verb: &str, picks: [Index; 2], world: &Household) -> Option<Step> {
    let domain = world.domain();
    let knowledge = world.knowledge();
    let solver = Solver::new(&domain, &knowledge);
    let seen = knowledge
        .ids()
        .filter(|&thing| !knowledge.is_supposed(thing))
        .collect_vec();
    let second = *picks[1].get(&seen);
    let choices = seen
        .iter()
        .flat_map(|&first| [vec![], vec![first], vec![first, second]]);
    let mut uses = choices
        .flat_map(|things| solver.uses(verb, &things))
        .collect_vec();
    (!uses.is_empty()).then(|| uses.swap_remove(picks[0].index(uses.len())))
}

/// Takes a step after those that the solver puts before it, and returns all with what was known after each.
/// It panics if the world refuses a step whose preconditions hold.
fn take(goal: &Step, world: &mut Household) -> Vec<(Step, StepId, Knowledge)> {
    let domain = world.domain();
    let mut taken = Vec::new();
    for _ in 0..20 {
        let knowledge = world.knowledge();
        let Some(plan) = Solver::new(&domain, &knowledge).solve(&goal.needs) else {
            break;
        };
        let step = plan.steps.first().unwrap_or(goal);
        let ready = Solver::new(&domain, &knowledge).uses(&step.verb, &step.args);
        let is_ready = ready
            .iter()
            .any(|step| step.needs.iter().all(|need| knowledge.holds(need)));
        let Some(action) = world.action(&step.verb, &step.args).filter(|_| is_ready) else {
            break;
        };
        let id = world
            .step(&action)
            .unwrap_or_else(|failure| panic!("{action}: {}", failure.0));
        taken.push((step.clone(), id, world.knowledge()));
        if plan.steps.is_empty() {
            break;
        }
    }
    taken
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_script_reads_the_same_however_it_is_typed(
        actions in vec(action(), 1..8),
        marker in select(vec!["", "  ", "1. ", "12) ", "- ", "Step 3: ", "<char0> "]),
        end in select(vec!["\n", "\r\n", " \n\n", "\n# a note\n"]),
        shout in any::<bool>(),
    ) {
        let line = |action: &Action| if shout { action.to_string().to_uppercase() } else { action.to_string() };
        let text = actions.iter().map(|action| format!("{marker}{}{end}", line(action))).join("");
        let read = parse_script(&text).unwrap().into_iter().map(|line| line.action).collect_vec();
        prop_assert_eq!(read, actions);
    }

    #[test]
    fn any_text_is_a_script_that_prints_as_it_reads_or_an_error(text in r"(\[(Walk|PutIn|Sleep|x)\]|<é?\w?>|\(\d{0,11}(\.\d)?\)|\PC|\n){0,12}") {
        if let Ok(lines) = parse_script(&text) {
            let printed = lines.iter().map(|line| &line.action).join("\n");
            prop_assert_eq!(parse_script(&printed).unwrap().iter().map(|line| &line.action).join("\n"), printed);
        }
    }

    #[test]
    fn the_domain_tells_the_truth_about_the_rule_table(
        name in select(house_names().to_vec()),
        wishes in vec((select(verbs()), any::<[Index; 2]>()), 1..10),
    ) {
        let mut world = Household::new(&house(name).unwrap()).unwrap();
        let domain = world.domain();
        let is_deed = |effect: &Literal| {
            domain.functions.iter().any(|function| function.is_deed && function.goal.fact.predicate == effect.fact.predicate)
        };
        for (verb, picks) in wishes {
            let Some(step) = some_use(&verb.name, picks, &world) else { continue };
            for (step, _, knowledge) in take(&step, &mut world) {
                // To walk to a room with a thing only hopes to leave it there.
                let is_hope = step.verb == "Walk" && step.achieves.len() == 1;
                for effect in step.achieves.iter().filter(|effect| !is_deed(effect) && !is_hope) {
                    prop_assert!(knowledge.holds(effect), "{:?} after {:?}", effect, step);
                }
            }
        }
    }

    #[test]
    fn undoing_in_reverse_puts_every_object_back(
        wishes in vec((select(vec!["Grab", "Open", "Close", "SwitchOn", "SwitchOff", "PutBack", "PutIn"]), any::<[Index; 2]>()), 1..6),
    ) {
        let start = Household::new(&house("cottage").unwrap()).unwrap();
        let (mut world, mut steps) = (start.clone(), Vec::new());
        for (verb, picks) in wishes {
            if let Some(step) = some_use(verb, picks, &world) {
                steps.extend(take(&step, &mut world).into_iter().map(|(_, id, _)| id));
            }
        }
        for step in steps.into_iter().rev() {
            let inverse = world.inverse(step);
            prop_assume!(inverse.is_some());
            for action in inverse.unwrap() {
                prop_assert_eq!(world.step(&action).err(), None, "{}", action);
            }
        }
        prop_assert_eq!(world.simulator().changes(start.simulator()), []);
    }

    #[test]
    fn the_archive_keeps_the_first_best_of_each_niche_and_survives_its_file(offers in vec(([0..=20_u8, 0..=20], 0..4_u8), 1..200)) {
        let elite = |(template, (place, quality)): (usize, &([u8; 2], u8))| {
            Elite { template, descriptor: place.map(|x| f64::from(x) / 20.0), quality: f64::from(*quality) / 4.0, ..Elite::default() }
        };
        let (offers, mut archive) = (offers.iter().enumerate().map(elite).collect_vec(), Archive::new("test"));
        let new = offers.iter().filter(|&elite| archive.add(elite.clone()) == Added::New).count();
        let by_rank = offers.into_iter().sorted_by(|a, b| a.niche().cmp(&b.niche()).then(b.quality.total_cmp(&a.quality)));
        let expected = by_rank.unique_by(Elite::niche).collect_vec();
        prop_assert_eq!((new, archive.elites()), (expected.len(), &expected[..]));
        prop_assert!(expected.iter().all(|elite| elite.niche().iter().all(|&index| index < 10)));

        let file = tempfile::NamedTempFile::new().unwrap();
        serde_json::to_writer(&file, &archive).unwrap();
        prop_assert_eq!(Archive::load(Some(file.path()), "test").unwrap(), archive);
    }
}
