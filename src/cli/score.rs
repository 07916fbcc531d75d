use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde::Serialize;
use serde_json::json;
use tree_planner::lm::{LanguageModel, probabilities};
use tree_planner::text;

use super::model::ModelArgs;
use super::{Output, tokens};

#[derive(clap::Args)]
pub struct Args {
    /// The prompt, taken as it is, without a chat template
    #[arg(long, value_name = "FILE")]
    prompt_file: PathBuf,
    /// Continuations, each with any leading space; write --choice=-1 for one that starts with a dash
    #[arg(long, value_name = "TEXT", required = true, num_args = 1.., value_parser = NonEmptyStringValueParser::new())]
    choice: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Serialize)]
struct Choice<'a> {
    text: &'a str,
    logprob: f64,
    probability: f64,
}

pub fn run(args: Args) -> Result<()> {
    let prompt = text::read(&args.prompt_file)?.into();
    let engine = args.model.load()?;
    let session = engine.session();
    let logprobs = session.score(&prompt, &args.choice)?;

    let choices = args
        .choice
        .iter()
        .zip(&logprobs)
        .zip(probabilities(&logprobs));
    let choices: Vec<_> = choices
        .map(|((text, &logprob), probability)| Choice {
            text,
            logprob,
            probability,
        })
        .collect();
    let lines = choices.iter().map(|choice| {
        format!(
            "{:11.4} {:9.3}  {:?}\n",
            choice.probability, choice.logprob, choice.text
        )
    });
    args.output.print(
        json!({ "choices": choices, "tokens": session.tokens() }),
        format_args!(
            "probability   logprob  choice\n{}{}",
            lines.collect::<String>(),
            tokens(session.tokens())
        ),
    )
}
