//! Tree-Planner against a scripted model.

use std::fs;
use std::sync::Mutex;

use anyhow::Result;
use tree_planner::lm::{Embedder, LanguageModel, Message, Prompt, Sample, Sampling, Tokens};
use tree_planner::planner::{ActionTree, Agent, Ending, Event, Plan, Planner, Prompts, Settings, Tools, TreePlanner};
use tree_planner::world::Environment;
use tree_planner::world::virtualhome::{Graph, Household};

const HOUSE: &str = r#"
start = "kitchen"
[rooms]
kitchen = ["table", "cup on table", "juice on table", "fridge", "milk in fridge", "lamp"]
"#;

/// Samples the given plans, cut off if they have the verb More, and prefers the first child that is not the lamp.
struct Scripted {
    plans: Vec<String>,
    prompts: Mutex<Vec<String>>,
}

impl LanguageModel for Scripted {
    fn sample(&self, prompt: &Prompt, _: &Sampling) -> Result<Vec<Sample>> {
        self.prompts.lock().unwrap().push(prompt.text.clone());
        Ok(self.plans.iter().map(|plan| sample(plan, !plan.contains("More"))).collect())
    }

    fn score(&self, prompt: &Prompt, choices: &[String]) -> Result<Vec<f64>> {
        self.prompts.lock().unwrap().push(prompt.text.clone());
        Ok((0..)
            .zip(choices)
            .map(|(rank, choice)| if choice.contains("lamp") { -9.0 } else { -f64::from(rank) })
            .collect())
    }

    fn chat(&self, messages: &[Message]) -> Result<Prompt> {
        Ok(messages.iter().map(|message| format!("{}\n", message.content)).collect::<String>().into())
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(text.len())
    }

    fn tokens(&self) -> Tokens {
        Tokens::default()
    }
}

/// Names are alike if they start with the same letter.
impl Embedder for Scripted {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        Ok(texts.iter().map(|text| ('a'..='z').map(|letter| text.starts_with(letter).into()).collect()).collect())
    }
}

fn sample(text: &str, finished: bool) -> Sample {
    Sample { text: text.into(), finished, ..Sample::default() }
}

/// `Walk cup; PutBack cup table` as a script.
fn script(shorthand: &str) -> String {
    let line = |step: &str| {
        let mut words = step.split_whitespace();
        let verb = words.next().unwrap();
        format!("[{verb}]{}\n", words.map(|class| format!(" <{class}> (1)")).collect::<String>())
    };
    shorthand.split(';').map(line).collect()
}

fn household() -> Household {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, HOUSE).unwrap();
    Household::new(&Graph::load(file.path()).unwrap()).unwrap()
}

struct Played {
    ending: Ending,
    /// The steps in shorthand: `!` marks a failure and `~` an undoing step.
    story: String,
    prompts: Vec<String>,
}

fn play(plans: &[&str], max_corrections: usize) -> Played {
    let model = Scripted { plans: plans.iter().map(|plan| script(plan)).collect(), prompts: Mutex::default() };
    let tools = Tools { model: &model, prompts: &Prompts::load(None).unwrap(), embedder: None };
    let (mut world, mut story) = (household(), Vec::new());
    let short = |action: String| action.replace(" (1)", "").replace(" (101)", "").replace(['[', ']', '<', '>'], "");
    let mut listener = |event| match event {
        Event::Step { action, error: Some(_), .. } => story.push(format!("!{}", short(action))),
        Event::Step { action, undo, .. } => story.push(format!("{}{}", if undo { "~" } else { "" }, short(action))),
        Event::NotUndone { action } => story.push(format!("stays {}", short(action))),
        _ => {}
    };
    let (agent, settings) =
        (&mut Agent::new(&mut world, &mut listener), Settings { max_corrections, ..Settings::default() });
    let ending = TreePlanner::sample(tools, &settings, "Tidy {{ up }}", 0, agent).unwrap().run(agent).unwrap();
    Played { ending, story: story.join("; "), prompts: model.prompts.into_inner().unwrap() }
}

#[test]
fn plans_share_nodes_only_while_they_agree() {
    let world = household();
    let texts = [script("Walk table; Grab cup"), script("Walk cup; Grab cup"), script("Walk cup").replace('1', "3")];
    let tree = ActionTree::new(texts.map(|text| Plan::read(sample(&text, true), world.schema(), None).unwrap().1));
    let children = |node| {
        tree.children(node).iter().map(|(next, node)| format!("{next} {}", tree.plans(*node))).collect::<Vec<_>>()
    };
    assert_eq!(children(ActionTree::ROOT), ["[Walk] <cup> (1) 2", "[Walk] <table> (1) 1"]);
    assert_eq!(children(tree.children(ActionTree::ROOT)[0].1), ["[Grab] <cup> (1) 1", "[End] 1"]);
}

#[test]
fn the_model_is_asked_only_at_forks_and_its_choice_beats_the_count() {
    let played = play(&["Walk cup; Walk lamp", "Walk cup; Walk lamp", "Walk cup; Grab cup; Drop cup"], 10);
    assert_eq!((played.ending, &*played.story), (Ending::Finished, "Walk cup; Grab cup; Drop cup"));
    let [sampling, deciding] = &played.prompts[..] else { panic!("{} prompts", played.prompts.len()) };
    assert!(sampling.contains("cup, fridge, juice, lamp, milk, table") && sampling.ends_with("Tidy {{ up }}\n"));
    let rest = deciding.strip_prefix(sampling).expect("deciding reuses the cached prefix");
    assert!(
        rest.starts_with("[Walk] <cup> (1)\nYou are standing") && rest.contains("The cup is on the table"),
        "{rest}"
    );
}

#[test]
fn a_dead_end_is_undone_and_the_fork_decided_again_with_the_error() {
    let played =
        play(&["Walk cup; Grab cup; Walk fridge; Open fridge; Sit fridge", "Walk cup; Touch cup", "Walk cup"], 10);
    let undone = "~Close fridge; ~Walk table; ~PutBack cup table";
    assert_eq!(played.story, format!("Walk cup; Grab cup; Walk fridge; Open fridge; !Sit fridge; {undone}; Touch cup"));
    let last = played.prompts.last().unwrap().strip_prefix(&played.prompts[0]).unwrap();
    assert!(last.contains("[Sit] <fridge> (1) failed: The fridge") && !last.contains("[Grab]"), "{last}");
    assert_eq!(played.ending, Ending::Finished);
}

#[test]
fn a_step_without_an_inverse_stays_and_costs_no_correction() {
    let start = "Walk cup; Find juice; Grab juice";
    let played = play(&[&format!("{start}; Pour juice cup; Sleep"), start], 1);
    assert_eq!(played.story, format!("{start}; Pour juice cup; !Sleep; stays Pour juice cup"));
    assert_eq!(played.ending, Ending::Finished);
}

#[test]
fn corrections_and_plans_run_out() {
    let plans = ["Walk milk", "Grab cup", "Walk cup"];
    let outcome = |plans, max_corrections| {
        let played = play(plans, max_corrections);
        (played.ending, played.story)
    };
    assert_eq!(outcome(&plans, 0), (Ending::OutOfCorrections, "!Walk milk".into()));
    assert_eq!(outcome(&plans, 1), (Ending::OutOfCorrections, "!Walk milk; !Grab cup".into()));
    assert_eq!(outcome(&plans, 2), (Ending::Finished, "!Walk milk; !Grab cup; Walk cup".into()));
    assert_eq!(outcome(&plans[..2], 10), (Ending::OutOfPlans, "!Walk milk; !Grab cup".into()));
    assert_eq!(outcome(&["Walk cup; More"], 10), (Ending::CutOff, "Walk cup".into()));
    assert_eq!(outcome(&["Dance"], 10), (Ending::OutOfPlans, String::new()));
}

#[test]
fn malformed_output_is_data() {
    let (world, embedder) = (household(), Scripted { plans: Vec::new(), prompts: Mutex::default() });
    let read = |text, finished| {
        let (plan, _) = Plan::read(sample(text, finished), world.schema(), Some(&embedder)).unwrap();
        (plan.steps.join("; "), plan.notes.len())
    };
    assert_eq!(
        read("Sure!\n1. [walk] <Cup> (1)\n[Dance]\n[Open] <freezer> (1)", true),
        ("[Walk] <cup> (1); [Open] <fridge> (1)".into(), 3)
    );
    assert_eq!(read("[Walk] <cup> (1)\n[PutIn] <cup> (1)\n[Grab] <cup> (1)", true), (String::new(), 1));
    assert_eq!(read("[Walk] <cup> (1)\n[PutIn] <cup> (1) <fri", false), ("[Walk] <cup> (1)".into(), 1));
}

#[test]
fn prompts_are_replaced_file_by_file() {
    let folder = tempfile::tempdir().unwrap();
    let load = || Prompts::load(Some(folder.path()));
    assert!(load().err().unwrap().to_string().contains("has none of"));
    fs::write(folder.path().join("examples.txt"), "\u{feff}task: Nap\r\n\r\n[Sleep]\r\n").unwrap();
    let messages =
        load().unwrap().messages("opening.jinja", serde_json::json!({ "verbs": [], "end": "[End]" })).unwrap();
    assert_eq!(
        messages[1..].iter().map(|message| &message.content).collect::<Vec<_>>(),
        ["Task: Nap", "[Sleep]\n[End]"]
    );
    assert_ne!(load().unwrap().digest(), Prompts::load(None).unwrap().digest());
    fs::write(folder.path().join("sample.jinja"), "Do it").unwrap();
    assert!(
        load().unwrap().messages("sample.jinja", serde_json::json!({})).unwrap_err().to_string().contains("outside")
    );
}
