//! The planners against a scripted model.

mod baselines;
mod outcomes;
mod prompts;
mod recovery;
mod tree;

use std::collections::VecDeque;
use std::fs;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use tree_planner::lm::{Embedder, LanguageModel, Message, Prompt, Sample, Sampling, Tokens};
use tree_planner::planner::{Agent, Ending, Event, Memory, Method, Prompts, Settings, Task, Tools};
use tree_planner::world::virtualhome::{Graph, Household};

const HOUSE: &str = r#"
start = "kitchen"
[rooms]
kitchen = ["table", "cup on table", "juice on table", "fridge", "milk in fridge", "lamp"]
bedroom = ["bed"]
"#;

/// Answers each call for samples with the next of its replies, which are cut off if they have the verb More.
/// In scoring, it prefers the first choice that is not the lamp, and denies that a cup is what was asked for.
#[derive(Default)]
struct Scripted(Mutex<VecDeque<Vec<String>>>);

impl LanguageModel for Scripted {
    fn sample(&self, _: &Prompt, _: &Sampling) -> Result<Vec<Sample>> {
        let texts = self
            .0
            .lock()
            .unwrap()
            .pop_front()
            .expect("the script has a reply");
        Ok(texts
            .iter()
            .map(|text| sample(text, !text.contains("More")))
            .collect())
    }

    fn score(&self, prompt: &Prompt, choices: &[String]) -> Result<Vec<f64>> {
        if prompt.text.ends_with("got cup:") {
            return Ok(vec![-2.0, 0.0]);
        }
        let score = |(rank, choice): (i32, &String)| {
            if choice.contains("lamp") {
                -9.0
            } else {
                -f64::from(rank)
            }
        };
        Ok((0..).zip(choices).map(score).collect())
    }

    fn chat(&self, messages: &[Message]) -> Result<Prompt> {
        Ok(messages
            .iter()
            .map(|message| &message.content)
            .join("\n")
            .into())
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(text.len())
    }

    fn tokens(&self) -> Tokens {
        Tokens::default()
    }

    fn clock(&self) -> Duration {
        Duration::ZERO
    }
}

/// Texts are alike by the first two letters of their words.
impl Embedder for Scripted {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let vector = |text: &String| {
            let mut counts = vec![0.0_f32; 1 << 14];
            for word in text
                .to_lowercase()
                .split_whitespace()
                .filter(|word| *word != "the")
            {
                counts[word
                    .bytes()
                    .take(2)
                    .fold(0, |index, byte| index << 7 | usize::from(byte & 127))] += 1.0;
            }
            let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt();
            counts.into_iter().map(|count| count / length).collect()
        };
        Ok(texts.iter().map(vector).collect())
    }
}

/// Each line is drawn with a log-probability of -1, or -0.1 if it names the lamp. A text may end with the
/// log-probability of the whole, as in ` #-3`.
fn sample(text: &str, finished: bool) -> Sample {
    let (text, logprob) = text.split_once(" #-").unwrap_or((text, "0"));
    let draws = text.split_inclusive('\n').scan(0, |end, line| {
        Some((
            std::mem::replace(end, *end + line.len()),
            if line.contains("lamp") { -0.1 } else { -1.0 },
        ))
    });
    Sample {
        text: text.into(),
        finished,
        logprob: -logprob.parse::<f64>().unwrap(),
        draws: draws.collect(),
        ..Sample::default()
    }
}

/// `Walk cup; PutBack cup table` as a script.
fn script(shorthand: &str) -> String {
    let line = |step: &str| {
        let mut words = step.split_whitespace();
        let verb = words.next().unwrap();
        format!(
            "[{verb}]{}\n",
            words
                .map(|class| format!(" <{class}> (1)"))
                .collect::<String>()
        )
    };
    shorthand.split(';').map(line).collect()
}

fn household(text: &str) -> Household {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    Household::new(&Graph::load(file.path()).unwrap()).unwrap()
}

struct Played {
    ending: Ending,
    /// The steps in shorthand: `!` marks a failure and `~` an undoing step.
    story: String,
    prompts: Vec<String>,
    events: Vec<Event>,
}

impl Played {
    fn outcome(&self) -> (Ending, &str) {
        (self.ending, &self.story)
    }
}

fn play(method: Method, settings: &Settings, replies: Vec<Vec<String>>) -> Played {
    play_in(
        HOUSE,
        &Task::new("Tidy {{ up }}"),
        method,
        settings,
        replies,
    )
}

fn play_in(
    house: &str,
    task: &Task,
    method: Method,
    settings: &Settings,
    replies: Vec<Vec<String>>,
) -> Played {
    play_tasks(house, std::slice::from_ref(task), method, settings, replies)
}

/// Plays tasks in a row, and tells of the last.
fn play_tasks(
    house: &str,
    tasks: &[Task],
    method: Method,
    settings: &Settings,
    replies: Vec<Vec<String>>,
) -> Played {
    let model = Scripted(Mutex::new(replies.into()));
    let tools = Tools {
        model: &model,
        prompts: &Prompts::load(None).unwrap(),
        embedder: Some(&model),
    };
    let mut world = household(house);
    let mut memory = Memory::default();
    let mut play = |task: &Task| {
        let mut events = Vec::new();
        let mut listener = |event| events.push(event);
        let mut agent = Agent::new(&mut world, &mut listener);
        agent.memory = memory.clone();
        let mut planner = method.start(tools, settings, task, &mut agent).unwrap();
        let ending = planner.run(&mut agent).unwrap();
        memory = agent.memory;
        (ending, events)
    };
    let (ending, events) = tasks.iter().map(&mut play).collect_vec().pop().unwrap();

    let short = |action: &str| {
        action
            .split(' ')
            .filter(|word| !word.starts_with('('))
            .join(" ")
            .replace(['[', ']', '<', '>'], "")
    };
    let (mut story, mut prompts) = (Vec::new(), Vec::new());
    for event in &events {
        match event {
            Event::Step {
                action,
                error: Some(_),
                ..
            } => story.push(format!("!{}", short(action))),
            Event::Step { action, undo, .. } => {
                story.push(format!("{}{}", if *undo { "~" } else { "" }, short(action)))
            }
            Event::NotUndone { action } => story.push(format!("stays {}", short(action))),
            Event::Asked { prompt, .. } => prompts.push(prompt.clone()),
            _ => {}
        }
    }
    Played {
        ending,
        story: story.join("; "),
        prompts,
        events,
    }
}
