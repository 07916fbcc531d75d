use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use tree_planner::lm::{LanguageModel, Sampling};
use tree_planner::text;

use super::model::ModelArgs;
use super::{Output, tokens, values};

#[derive(clap::Args)]
pub struct Args {
    /// The prompt, taken as it is, without a chat template
    #[arg(long, value_name = "FILE")]
    prompt_file: PathBuf,
    /// Samples to draw
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, value_parser = values::samples())]
    samples: usize,
    /// 0 takes the most likely token
    #[arg(long, value_name = "T", default_value_t = Sampling::default().temperature, value_parser = values::temperature)]
    temperature: f32,
    /// Draw from the likeliest tokens that together have this probability
    #[arg(long, value_name = "P", default_value_t = Sampling::default().top_p, value_parser = values::top_p)]
    top_p: f32,
    /// The most tokens of one sample
    #[arg(long, value_name = "K", default_value_t = Sampling::default().max_tokens, value_parser = values::tokens())]
    max_tokens: usize,
    /// A regular expression that each sample must match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grammar: Option<String>,
    /// Report how much of the model's probability the grammar rules out; takes twice the passes
    #[arg(long, requires = "grammar")]
    measure_mask: bool,
    /// End a sample before this text; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    stop: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args) -> Result<()> {
    let Args {
        temperature,
        top_p,
        max_tokens,
        grammar,
        stop,
        measure_mask,
        ..
    } = args;
    let sampling = Sampling {
        streams: 0..args.samples,
        seed: args.model.seed,
        temperature,
        top_p,
        max_tokens,
        grammar,
        stop,
        measure_mask,
    };
    let prompt = text::read(&args.prompt_file)?.into();
    let engine = args.model.load()?;
    let (session, start) = (engine.session(), Instant::now());
    let samples = session.sample(&prompt, &sampling)?;
    let (seconds, used) = (start.elapsed().as_secs_f64(), session.tokens());

    let shown = (1..).zip(&samples).map(|(number, sample)| {
        let cut = if sample.finished {
            ""
        } else {
            ", cut off at --max-tokens"
        };
        let mask = sample
            .mass_removed
            .map(|mass| format!(", up to {:.1}% masked", 100.0 * mass))
            .unwrap_or_default();
        format!(
            "--- sample {number} (logprob {:.2}{mask}{cut})\n{}\n",
            sample.logprob, sample.text
        )
    });
    args.output.print(
        json!({ "samples": samples, "tokens": used, "seconds": seconds }),
        format_args!(
            "{}--- {}, {seconds:.1} s",
            shown.collect::<String>(),
            tokens(used)
        ),
    )
}
