//! Arguments, progress and printing; one file a command.

mod bench;
mod doctor;
mod eval;
mod evolve;
mod import;
mod model;
mod models;
mod plan;
mod planner;
mod replay;
mod report;
mod sample;
mod score;
mod story;
mod values;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};
use serde::Serialize;
use tree_planner::text;

/// A task planner for embodied agents, with the language model inside the process
#[derive(clap::Parser)]
#[command(name = "tree-planner", version, after_help = examples(&[
    r#"plan "Throw away the newspaper""#,
    "eval --experiment quick --out runs/first",
    "report runs/first --html first.html",
]))]
pub enum Command {
    /// Plan a task and carry it out in a house
    #[command(after_help = examples(&[
        r#"plan "Throw away the newspaper""#,
        r#"plan "Make coffee" --method tree -n 50 --scene flat"#,
        "plan --json < tasks.txt",
    ]))]
    Plan(plan::Args),
    /// Run methods over a suite and keep one record an episode
    #[command(after_help = examples(&[
        "eval --suite household --method tree,outcome-tree --out runs/mine",
        "eval --suite transport --method rhp,greedy,qd --out runs/transport",
    ]))]
    Eval(Box<eval::Args>),
    /// Search for an archive of planning policies
    #[command(after_help = examples(&[
        "evolve --suite transport --quick --out runs/archive",
        "eval --suite transport --method qd --archive runs/archive --out runs/qd",
    ]))]
    Evolve(Box<evolve::Args>),
    /// Print tables for run folders
    #[command(after_help = examples(&[
        "report runs/mine --html mine.html",
        "report runs/mine --table main,paired --format latex",
        "report runs/mine --figures figures --episode '*@flat'",
    ]))]
    Report(report::Args),
    /// Turn public data into a suite
    #[command(after_help = examples(&[
        "import eai eai_eval-1.0.5-py3-none-any.whl --out eai.json",
        "import tdw-mat CoELA --magnebot magnebot-2.2.10.tar.gz --out tdw-mat.json",
    ]))]
    Import(import::Args),
    /// Run a script in a house
    #[command(after_help = examples(&["replay script.txt --scene flat"]))]
    Replay(replay::Args),
    /// Sample continuations of a text
    #[command(after_help = examples(&["sample --prompt-file prompt.txt -n 25 --max-tokens 64"]))]
    Sample(sample::Args),
    /// Score given continuations of a text
    #[command(after_help = examples(&[r#"score --prompt-file prompt.txt --choice " yes" " no""#]))]
    Score(score::Args),
    /// Time the engine on one prompt and many continuations
    #[command(after_help = examples(&["bench --prompt-tokens 1000 --samples 25 --new-tokens 64"]))]
    Bench(bench::Args),
    /// List the presets and cached models, or download some
    #[command(after_help = examples(&[
        "models",
        "models pull smollm3-3b --to /media/disk/models",
    ]))]
    Models(models::Args),
    /// Show the device, kernels and model cache, and check the kernels
    #[command(after_help = examples(&["doctor", "doctor --device cuda"]))]
    Doctor(doctor::Args),
    /// Print a shell's completions
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/tree-planner"]))]
    Completions { shell: clap_complete::Shell },
}

fn examples(commands: &[&str]) -> String {
    commands.iter().fold("Examples:".into(), |text, command| {
        format!("{text}\n  tree-planner {command}")
    })
}

impl Command {
    /// Reads the command line and does what it says.
    pub fn run() -> Result<()> {
        let matches = Self::command().get_matches();
        let own = matches.subcommand().map_or(&matches, |(_, own)| own);
        match Self::from_arg_matches(&matches)? {
            Self::Plan(args) => plan::run(args),
            Self::Eval(args) => eval::run(*args, own),
            Self::Evolve(args) => evolve::run(*args, own),
            Self::Import(args) => import::run(args),
            Self::Report(args) => report::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Sample(args) => sample::run(args),
            Self::Score(args) => score::run(args),
            Self::Bench(args) => bench::run(args),
            Self::Models(args) => models::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Completions { shell } => {
                // Written straight to a closed pipe, they would panic.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tree-planner", &mut script);
                print(String::from_utf8(script)?)
            }
        }
    }
}

const UNWRITABLE: &str = "cannot write to standard output";

/// A line of the result. Unlike `println!`, it does not panic at a closed pipe.
fn print(line: impl Display) -> Result<()> {
    let line = text::printable(&line.to_string());
    writeln!(io::stdout(), "{line}").context(UNWRITABLE)
}

/// A line of progress. The work goes on if nobody reads it.
pub fn log(line: impl Display) {
    let line = text::printable(&line.to_string());
    writeln!(io::stderr(), "{line}").ok();
}

#[derive(clap::Args)]
struct Output {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    fn print(&self, json: impl Serialize, text: impl Display) -> Result<()> {
        if self.json {
            print(serde_json::to_string(&json)?)
        } else {
            print(text)
        }
    }
}

fn tokens(tokens: tree_planner::lm::Tokens) -> String {
    format!(
        "{} tokens billed, {} computed",
        tokens.billed, tokens.computed
    )
}
