//! Arguments, progress and printing; one file a command.

mod bench;
mod doctor;
mod eval;
mod import;
mod model;
mod models;
mod plan;
mod planner;
mod replay;
mod report;
mod sample;
mod score;
mod values;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};
use serde::Serialize;

/// A task planner for embodied agents, with the language model inside the process
#[derive(clap::Parser)]
#[command(name = "tree-planner", version)]
pub enum Command {
    /// Plan a task and carry it out in a house
    Plan(plan::Args),
    /// Run methods over a suite and keep one record an episode
    Eval(Box<eval::Args>),
    /// Print tables for run folders
    Report(report::Args),
    /// Turn public data into a suite
    Import(import::Args),
    /// Run a script in a house
    Replay(replay::Args),
    /// Sample continuations of a text
    Sample(sample::Args),
    /// Score given continuations of a text
    Score(score::Args),
    /// Time the engine on one prompt and many continuations
    Bench(bench::Args),
    /// List the presets and cached models, or download some
    Models(models::Args),
    /// Show the device, kernels and model cache, and check the kernels
    Doctor(doctor::Args),
}

impl Command {
    /// Reads the command line and does what it says.
    pub fn run() -> Result<()> {
        let matches = Self::command().get_matches();
        match Self::from_arg_matches(&matches)? {
            Self::Plan(args) => plan::run(args),
            Self::Eval(args) => eval::run(*args, matches.subcommand().map_or(&matches, |(_, own)| own)),
            Self::Import(args) => import::run(args),
            Self::Report(args) => report::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Sample(args) => sample::run(args),
            Self::Score(args) => score::run(args),
            Self::Bench(args) => bench::run(args),
            Self::Models(args) => models::run(args),
            Self::Doctor(args) => doctor::run(args),
        }
    }
}

/// A line of the result. Unlike `println!`, it does not panic at a closed pipe.
fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("cannot write to standard output")
}

/// A line of progress. The work goes on if nobody reads it.
pub fn log(line: impl Display) {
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
        if self.json { print(serde_json::to_string(&json)?) } else { print(text) }
    }
}

fn tokens(tokens: tree_planner::lm::Tokens) -> String {
    format!("{} tokens billed, {} computed", tokens.billed, tokens.computed)
}
