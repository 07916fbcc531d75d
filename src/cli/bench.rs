use anyhow::Result;

use super::model::ModelArgs;
use super::{Output, values};

#[derive(clap::Args)]
pub struct Args {
    /// The length of the prompt
    #[arg(long, value_name = "P", default_value_t = 1000, value_parser = values::tokens())]
    prompt_tokens: usize,
    /// Different continuations of it
    #[arg(long, value_name = "N", default_value_t = 25, value_parser = values::samples())]
    samples: usize,
    /// Passes of N rows, with full logits
    #[arg(long, value_name = "K", default_value_t = 64, value_parser = values::tokens())]
    new_tokens: usize,
    /// First do the same work on other prompts, so that a GPU has loaded and recorded its kernels
    #[arg(long)]
    warm_up: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args) -> Result<()> {
    let engine = args.model.load()?;
    let bench = |seed| {
        engine.bench(
            args.prompt_tokens,
            args.samples,
            args.new_tokens,
            args.model.seed.wrapping_add(seed),
        )
    };
    (1..=3)
        .filter(|_| args.warm_up)
        .try_for_each(|seed| bench(seed).map(drop))?;
    let timings = bench(0)?;
    let line = |name: &str, tokens: usize, seconds: f64| {
        format!(
            "{name:8}{tokens:7} tokens {seconds:8.2} s {:8.1} tokens/s",
            tokens as f64 / seconds
        )
    };
    let prefill = line("prefill", args.prompt_tokens, timings.prefill_seconds);
    let decode = line(
        "decode",
        args.samples * args.new_tokens,
        timings.decode_seconds,
    );
    let score = timings
        .score_seconds
        .map(|seconds| format!("\nscoring 8 children   {seconds:9.3} s"))
        .unwrap_or_default();
    args.output
        .print(&timings, format_args!("{prefill}\n{decode}{score}"))
}
