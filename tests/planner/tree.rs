//! The action tree: sampling, deciding, best-first search and correction.

use tree_planner::planner::{
    ActionTree, Ending, Event, Language, Method, Plan, Rule, Settings, Task, Weights,
};
use tree_planner::world::{Action, Environment};

use super::{HOUSE, Played, Scripted, household, play_in, sample, script};

fn play(plans: &[&str], max_corrections: usize) -> Played {
    super::play(
        Method::Tree,
        &Settings {
            max_corrections,
            ..Settings::default()
        },
        vec![scripts(plans)],
    )
}

fn scripts(plans: &[&str]) -> Vec<String> {
    plans.iter().map(|plan| script(plan)).collect()
}

#[test]
fn plans_share_nodes_only_while_they_agree() {
    let world = household(HOUSE);
    let texts = [
        script("Walk table; Grab cup"),
        script("Walk cup; Grab cup"),
        script("Walk cup").replace('1', "3"),
    ];
    let tree = ActionTree::new(texts.map(|text| {
        Plan::read(sample(&text, true), world.schema(), None)
            .unwrap()
            .1
    }));
    let children = |node| {
        tree.children(node)
            .iter()
            .map(|(next, node)| format!("{next} {}", tree.plans(*node)))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        children(ActionTree::ROOT),
        ["[Walk] <cup> (1) 2", "[Walk] <table> (1) 1"]
    );
    assert_eq!(
        children(tree.children(ActionTree::ROOT)[0].1),
        ["[Grab] <cup> (1) 1", "[End] 1"]
    );
}

#[test]
fn the_model_is_asked_only_at_forks_and_its_choice_beats_the_count() {
    let played = play(
        &[
            "Walk cup; Walk lamp",
            "Walk cup; Walk lamp",
            "Walk cup; Grab cup; Drop cup",
        ],
        10,
    );
    assert_eq!(
        (played.ending, &*played.story),
        (Ending::Finished, "Walk cup; Grab cup; Drop cup")
    );
    let [sampling, deciding] = &played.prompts[..] else {
        panic!("{} prompts", played.prompts.len())
    };
    assert!(
        sampling.contains("fridge, juice, lamp, milk, table")
            && sampling.ends_with("Tidy {{ up }}")
    );
    let rest = deciding
        .strip_prefix(sampling)
        .expect("deciding reuses the cached prefix");
    assert!(
        rest.ends_with("\n[Walk] <cup> (1)\n") && rest.contains("The cup is on the table"),
        "{rest}"
    );
}

#[test]
fn a_dead_end_is_undone_and_the_fork_decided_again_with_the_error() {
    let played = play(
        &[
            "Walk cup; Grab cup; Walk fridge; Open fridge; Sit fridge",
            "Walk cup; Touch cup",
            "Walk cup",
        ],
        10,
    );
    let undone = "~Close fridge; ~Walk table; ~PutBack cup table";
    assert_eq!(
        played.story,
        format!("Walk cup; Grab cup; Walk fridge; Open fridge; !Sit fridge; {undone}; Touch cup")
    );
    let last = played
        .prompts
        .last()
        .unwrap()
        .strip_prefix(&played.prompts[0])
        .unwrap();
    assert!(
        last.contains("[Sit] <fridge> (1) failed: The fridge") && !last.contains("[Grab]"),
        "{last}"
    );
    assert_eq!(played.ending, Ending::Finished);
}

#[test]
fn a_step_without_an_inverse_stays_and_costs_no_correction() {
    let start = "Walk cup; Find juice; Grab juice";
    let played = play(&[&format!("{start}; Pour juice cup; Sleep"), start], 1);
    assert_eq!(
        played.story,
        format!("{start}; Pour juice cup; !Sleep; stays Pour juice cup")
    );
    assert_eq!(played.ending, Ending::Finished);
}

#[test]
fn corrections_and_plans_run_out() {
    let plans = ["Walk milk", "Grab cup", "Walk cup"];
    let outcome = |plans, max_corrections| {
        let played = play(plans, max_corrections);
        (played.ending, played.story)
    };
    assert_eq!(
        outcome(&plans, 0),
        (Ending::OutOfCorrections, "!Walk milk".into())
    );
    assert_eq!(
        outcome(&plans, 1),
        (Ending::OutOfCorrections, "!Walk milk; !Grab cup".into())
    );
    assert_eq!(
        outcome(&plans, 2),
        (Ending::Finished, "!Walk milk; !Grab cup; Walk cup".into())
    );
    assert_eq!(
        outcome(&plans[..2], 10),
        (Ending::OutOfPlans, "!Walk milk; !Grab cup".into())
    );
    assert_eq!(
        outcome(&["Walk cup; More"], 10),
        (Ending::CutOff, "Walk cup".into())
    );
    assert_eq!(outcome(&["Dance"], 10), (Ending::OutOfPlans, String::new()));
}

#[test]
fn malformed_output_is_data() {
    let (world, embedder) = (household(HOUSE), Scripted::default());
    let read = |text, finished| {
        let (plan, _) =
            Plan::read(sample(text, finished), world.schema(), Some(&embedder)).unwrap();
        (plan.steps.join("; "), plan.notes.len())
    };
    assert_eq!(
        read(
            "Sure!\n1. [walk] <Cup> (1)\n[Dance]\n[Open] <freezer> (1)",
            true
        ),
        ("[Walk] <cup> (1); [Open] <fridge> (1)".into(), 3)
    );
    assert_eq!(
        read(
            "[Walk] <cup> (1)\n[PutIn] <cup> (1)\n[Grab] <cup> (1)",
            true
        ),
        (String::new(), 1)
    );
    assert_eq!(
        read("[Walk] <cup> (1)\n[PutIn] <cup> (1) <fri", false),
        ("[Walk] <cup> (1)".into(), 1)
    );
}

#[test]
fn letters_stand_for_the_children_in_every_order() {
    let plans = || scripts(&["Walk lamp", "Walk lamp", "Walk cup", "Walk bed"]);
    let play = |decide, votes: &[&str]| {
        let votes = votes.iter().map(|vote| format!(" {vote}")).collect();
        super::play(
            Method::Tree,
            &Settings {
                decide,
                ..Settings::default()
            },
            vec![plans(), votes],
        )
    };
    let played = play(Rule::Letter, &[]);
    assert!(
        played.story == "Walk lamp"
            && played.prompts[1].contains("A. [Walk] <lamp> (1)\nB. [Walk] <cup> (1)")
    );
    assert_eq!(play(Rule::Vote, &["A", "C", "B", "C"]).story, "Walk bed");

    // The script always favours A, which the rotations cancel out.
    let played = play(Rule::LetterRotated, &[]);
    let Event::Decided {
        children, flipped, ..
    } = &played.events[5]
    else {
        panic!("{:?}", played.events)
    };
    assert!(
        *flipped == Some(true)
            && children
                .iter()
                .all(|child| (child.probability - 1.0 / 3.0).abs() < 1e-9)
    );
    assert!(played.prompts[2].contains("A. [Walk] <cup> (1)"));
}

#[test]
fn more_than_26_children_get_letters_of_one_length() {
    let verbs = household(HOUSE).schema().verbs.clone();
    let plans = verbs
        .iter()
        .filter(|verb| verb.arity == 1)
        .take(28)
        .map(|verb| script(&format!("{} cup", verb.name)));
    let played = super::play(
        Method::Tree,
        &Settings {
            decide: Rule::Letter,
            ..Settings::default()
        },
        vec![plans.collect()],
    );
    assert!(
        ["\nAA. [Walk]", "\nAZ. ", "\nBB. "]
            .iter()
            .all(|line| played.prompts[1].contains(line))
    );
}

#[test]
fn best_first_follows_its_weights() {
    let play = |weights, language, alpha| {
        let settings = Settings {
            weights,
            language,
            alpha,
            ..Settings::default()
        };
        let played = super::play(
            Method::BestFirst,
            &settings,
            vec![scripts(&["Walk bed", "Walk cup", "Walk lamp"])],
        );
        (played.story, played.prompts.len())
    };
    assert_eq!(
        play(Weights::Language, Language::Scored, 0.0),
        ("Walk bed".into(), 2)
    );
    assert_eq!(
        play(Weights::Language, Language::Sampled, 0.0),
        ("Walk lamp".into(), 1)
    );
    // The bed is in another room. Its language weight is 0.73, and the cup's 0.27.
    assert_eq!(
        play(Weights::Environment, Language::Scored, 1.0),
        ("Walk cup".into(), 1)
    );
    assert_eq!(play(Weights::Hybrid, Language::Scored, 0.5).0, "Walk cup");
    assert_eq!(play(Weights::Hybrid, Language::Scored, 0.6).0, "Walk bed");
}

#[test]
fn a_gold_plan_joins_the_tree_without_its_node_ids() {
    let gold = Action::parse("[Walk] <cup> (1042)", &household(HOUSE).schema().verbs).unwrap();
    let task = Task {
        gold: Some(vec![gold]),
        ..Task::new("Fetch")
    };
    let played = play_in(
        HOUSE,
        &task,
        Method::Tree,
        &Settings::default(),
        vec![scripts(&["Walk lamp"])],
    );
    assert!(played.story == "Walk cup" && !played.prompts.concat().contains("1042"));

    // The script always takes A, and the gold plan's letter depends on the seed.
    let settings = Settings {
        decide: Rule::Letter,
        ..Settings::default()
    };
    let story = |seed| {
        play_in(
            HOUSE,
            &Task {
                seed,
                ..task.clone()
            },
            Method::Tree,
            &settings,
            vec![scripts(&["Walk lamp"])],
        )
        .story
    };
    assert_eq!([story(0), story(1)], ["Walk cup", "Walk lamp"]);
}

#[test]
fn numbers_stay_as_written_in_a_world_where_they_are_no_labels() {
    let labelled = household(HOUSE).schema().clone();
    let numbered = tree_planner::world::Schema {
        numbers_are_labels: false,
        ..labelled.clone()
    };
    let read = |schema| {
        Plan::read(sample("[Walk] <cup> (17) twice", true), schema, None)
            .unwrap()
            .0
    };
    assert_eq!(read(&labelled).steps, ["[Walk] <cup> (1)"]);
    assert_eq!(read(&numbered).steps, ["[Walk] <cup> (17)"]);
    assert_eq!(
        read(&numbered).notes,
        ["dropped `twice` from [Walk] <cup> (17)"]
    );
    let allows_17 = |schema| {
        let grammar = format!("^(?:{})$", tree_planner::planner::grammar(schema));
        regex::Regex::new(&grammar)
            .unwrap()
            .is_match("[Walk] <cup> (17)\n[End]")
    };
    assert!(allows_17(&numbered) && !allows_17(&labelled));
}

#[test]
fn a_correction_that_keeps_more_than_the_history_takes_nothing_back() {
    let mut world = household(HOUSE);
    let walk = Action::parse("[Walk] <cup> (1)", &world.schema().verbs).unwrap();
    let listener = &mut |_| {};
    let mut agent = tree_planner::planner::Agent::new(&mut world, listener);
    agent.act(&walk).unwrap();
    assert!(agent.correct(5, 1));
    assert_eq!(agent.history(), [walk]);
}
