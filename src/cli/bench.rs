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
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args) -> Result<()> {
    let timings = args.model.load()?.bench(args.prompt_tokens, args.samples, args.new_tokens, args.model.seed)?;
    let line = |name: &str, tokens: usize, seconds: f64| {
        format!("{name:8}{tokens:7} tokens {seconds:8.2} s {:8.1} tokens/s", tokens as f64 / seconds)
    };
    let prefill = line("prefill", args.prompt_tokens, timings.prefill_seconds);
    let decode = line("decode", args.samples * args.new_tokens, timings.decode_seconds);
    args.output.print(&timings, format_args!("{prefill}\n{decode}"))
}
