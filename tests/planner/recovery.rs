//! Stall recovery, the search and the menu methods.

use std::sync::Mutex;

use tree_planner::Approach;
use tree_planner::planner::{
    Agent, Ending, Event, Method, Prompts, Rollback, Settings, Task, Tools,
};
use tree_planner::qd::{self, Behaviour, Elite, Experience, Parameters, Policy, Search, Switch};
use tree_planner::world::{Action, Entry, Environment, Failure, Menu, Schema, StepId};

use super::{HOUSE, Scripted, household, script};

/// Nothing works here but at the steps in `milestones`.
#[derive(Default)]
struct Treadmill {
    schema: Schema,
    steps: usize,
    length: usize,
    milestones: Vec<usize>,
    is_driven: bool,
    restored: Vec<StepId>,
}

impl Environment for Treadmill {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn menu(&self) -> Option<Menu> {
        let (entries, steps) = (
            ["run", "rest"].map(|text| Entry::new(text, text)).into(),
            (0..self.steps).map(|step| format!("step {step}")),
        );
        Some(Menu {
            entries,
            steps: steps.collect(),
            proposal: self.is_driven.then_some(1),
            ..Menu::default()
        })
    }

    fn observe(&self, _: &[Action]) -> String {
        String::new()
    }

    fn step(&mut self, _: &Action) -> Result<StepId, Failure> {
        self.steps += 1;
        Ok(StepId(self.steps - 1))
    }

    fn inverse(&mut self, _: StepId) -> Option<Vec<Action>> {
        None
    }

    fn restore(&mut self, step: StepId) -> bool {
        self.restored.push(step);
        true
    }

    fn progress(&self) -> usize {
        self.milestones
            .iter()
            .filter(|&&step| step <= self.steps)
            .count()
    }

    fn is_over(&self) -> bool {
        self.steps >= self.length
    }
}

fn policy(rule: &str) -> Policy {
    Policy {
        act: vec![rule.into()],
        ..Policy::default()
    }
}

/// On one line, at 0.5 (the best), 0.0, 0.6 and 0.9.
fn elites() -> Vec<Elite> {
    let elite = |(template, (x, quality))| Elite {
        template,
        descriptor: [x, 0.5],
        quality,
        policy: policy(&format!("Rule {template}.")),
    };
    (0..)
        .zip([(0.5, 0.9), (0.0, 0.1), (0.6, 0.5), (0.9, 0.3)])
        .map(elite)
        .collect()
}

fn play(
    approach: Approach,
    world: &mut dyn Environment,
    replies: Vec<Vec<String>>,
) -> (Ending, Vec<Event>) {
    let (model, mut events) = (Scripted(Mutex::new(replies.into())), Vec::new());
    let tools = Tools {
        model: &model,
        prompts: &Prompts::load(None).unwrap(),
        embedder: Some(&model),
    };
    let played = approach.run(
        tools,
        &Task::new("Tidy"),
        &mut Agent::new(world, &mut |event| events.push(event)),
    );
    (played.unwrap().0, events)
}

fn recover(settings: qd::Settings, mut world: Treadmill) -> Vec<Event> {
    let (planning, elites) = (
        Settings {
            stall: 2,
            ..Settings::default()
        },
        elites(),
    );
    let approach = Approach {
        method: Method::CoelaScored,
        settings: &planning,
        recovery: Some((&settings, &elites)),
    };
    play(approach, &mut world, Vec::new()).1
}

fn switches(events: &[Event]) -> Vec<usize> {
    events
        .iter()
        .filter_map(|event| {
            if let Event::Switched { to, .. } = event {
                Some(*to)
            } else {
                None
            }
        })
        .collect()
}

fn prompts(events: &[Event]) -> Vec<&String> {
    events
        .iter()
        .filter_map(|event| {
            if let Event::Asked { prompt, .. } = event {
                Some(prompt)
            } else {
                None
            }
        })
        .collect()
}

#[test]
fn each_stall_brings_the_farthest_untried_elite_or_that_of_an_ablation() {
    let under = |switch| {
        switches(&recover(
            qd::Settings {
                switch,
                ..Default::default()
            },
            Treadmill {
                length: 10,
                ..Default::default()
            },
        ))
    };
    // Once all have been tried, the set starts again from the current one.
    assert_eq!(under(Switch::Farthest), [1, 3, 2, 1]);
    assert_eq!(under(Switch::Quality), [2, 3, 1, 0]);
    assert_eq!(under(Switch::Never), [0; 0]);
    let mut random = under(Switch::Random);
    random[..3].sort_unstable();
    assert_eq!(random[..3], [1, 2, 3]);
}

#[test]
fn a_milestone_restarts_the_count_clears_the_tried_set_and_keeps_the_history() {
    let events = recover(
        Default::default(),
        Treadmill {
            length: 10,
            milestones: vec![5],
            ..Default::default()
        },
    );
    assert_eq!(switches(&events), [1, 3, 1, 2]);
    // The eighth decision follows the third switch. Only the step that reached the milestone is still remembered.
    let prompt = prompts(&events)[7];
    assert!(
        prompt.contains("Rule 1.") && prompt.contains("My last steps: step 4."),
        "{prompt}"
    );
}

#[test]
fn an_outside_policy_drives_until_it_stalls_and_gets_control_back() {
    let settings = qd::Settings {
        driver_stall: 4,
        takeover: 2,
        ..Default::default()
    };
    let events = recover(
        settings,
        Treadmill {
            length: 8,
            is_driven: true,
            ..Default::default()
        },
    );
    let steps = events.iter().filter_map(|event| {
        if let Event::Step { action, .. } = event {
            Some(&action[..])
        } else {
            None
        }
    });
    assert_eq!(
        steps.collect::<String>(),
        "[rest][rest][rest][rest][run][run][rest][rest]"
    );
}

#[test]
fn in_a_house_a_spent_tree_is_regrown_under_the_farthest_policy() {
    let (settings, recovery, elites) = (Settings::default(), qd::Settings::default(), elites());
    let approach = Approach {
        method: Method::Tree,
        settings: &settings,
        recovery: Some((&recovery, &elites)),
    };
    let replies = [
        "Walk cup; Grab cup; Grab fridge",
        "Walk table; PutBack cup table",
    ]
    .map(|plan| vec![script(plan)]);
    let (ending, events) = play(approach, &mut household(HOUSE), replies.into());
    let [first, second] = prompts(&events)[..] else {
        panic!("{events:?}")
    };
    assert_eq!((ending, switches(&events)), (Ending::Finished, vec![1]));
    assert!(
        first.contains("Rule 0.")
            && second.contains("Rule 1.")
            && second.ends_with("[Grab] <cup> (1)\n"),
        "{second}"
    );
}

#[test]
fn a_tree_that_regrows_itself_still_goes_back_to_the_last_milestone() {
    let (settings, elites) = (
        Settings {
            stall: 5,
            samples: 1,
            ..Settings::default()
        },
        elites(),
    );
    let recovery = qd::Settings {
        rollback: Rollback::Restore,
        ..Default::default()
    };
    let approach = Approach {
        method: Method::Tree,
        settings: &settings,
        recovery: Some((&recovery, &elites)),
    };
    let schema = household(HOUSE).schema().clone();
    let mut world = Treadmill {
        schema,
        length: 6,
        milestones: vec![1],
        ..Default::default()
    };
    let (_, events) = play(
        approach,
        &mut world,
        vec![vec![script("Walk cup; Walk table")]; 5],
    );
    assert_eq!(world.restored, [StepId(1)]);
    assert!(
        prompts(&events)
            .iter()
            .all(|prompt| !prompt.ends_with("(1)\n")),
        "a world with a menu shows no steps"
    );
}

#[test]
fn reflexion_draws_a_lesson_at_a_stall_and_tot_values_every_pair() {
    let (settings, world) = (
        Settings {
            stall: 2,
            ..Settings::default()
        },
        |length| Treadmill {
            length,
            ..Default::default()
        },
    );
    let replies = ["One", "Two", "slow down", "Three"].map(|reply| vec![reply.to_owned()]);
    let (_, events) = play(
        Approach::new(Method::Reflexion, &settings),
        &mut world(3),
        replies.into(),
    );
    let last = prompts(&events).pop().unwrap();
    assert!(
        last.contains("I should slow down.") && last.ends_with("Thought: Three\nAction: I"),
        "{last}"
    );

    let (_, events) = play(
        Approach::new(Method::Tot, &settings),
        &mut world(1),
        Vec::new(),
    );
    assert_eq!(
        prompts(&events)
            .iter()
            .filter(|prompt| prompt.ends_with("That plan is"))
            .count(),
        4
    );
}

#[test]
fn offspring_inherit_rewritten_differences_and_a_malformed_reply_changes_nothing() {
    let (seeds, prompts) = (
        [policy("Go left."), policy("Go right.")],
        Prompts::load(None).unwrap(),
    );
    let ask = |p_mutate, replies: &[&str]| {
        let parameters = Parameters {
            population: 2,
            p_retain: 1.0,
            p_mutate,
            ..Parameters::default()
        };
        let mut search = Search::new("test", &seeds, &parameters, 0);
        for policy in seeds.clone() {
            let (behaviour, tokens) = (Behaviour::default(), Default::default());
            search.tell(Experience {
                policy,
                success: 0.5,
                efficiency: 0.0,
                behaviour,
                episodes: 1,
                tokens,
            });
        }
        let model = Scripted(Mutex::new(
            replies.iter().map(|&reply| vec![reply.into()]).collect(),
        ));
        search
            .ask(Tools {
                model: &model,
                prompts: &prompts,
                embedder: None,
            })
            .unwrap()
            .act
    };
    assert_eq!(ask(0.0, &["1. Go up."])[1..], ["Go up."]);
    assert_eq!(ask(1.0, &["1. Go up.", "Rule 1: remove"]), ["Go up."]);
    assert_eq!(
        ask(1.0, &["1. Go up.", "Rule 2: Go down."])[1..],
        ["Go down."]
    );
    assert!(
        ask(1.0, &["What?", "Rule 9: No."])
            .iter()
            .all(|rule| rule == "Go left." || rule == "Go right.")
    );
}
