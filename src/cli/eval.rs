use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use globset::GlobMatcher;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tree_planner::experiment::episode::{Episode, Method, Planning};
use tree_planner::experiment::runner::{Runner, Selection};
use tree_planner::experiment::suite::Suite;
use tree_planner::report::Report;

use super::model::ModelArgs;
use super::planner::PlannerArgs;
use super::{Output, log, values};

#[derive(clap::Args)]
pub struct Args {
    /// `household`, `household-dev` or a suite file
    #[arg(long)]
    suite: String,
    /// The methods, with commas between them
    #[arg(long, required = true, value_delimiter = ',')]
    method: Vec<Name>,
    /// The run folder; the same command takes up an unfinished run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The folder with the suite's houses [default: beside the suite file]
    #[arg(long, value_name = "DIR")]
    scenes: Option<PathBuf>,
    /// Only the episodes whose id matches, such as '*@1'
    #[arg(long, value_name = "GLOB", value_parser = values::glob)]
    only: Option<GlobMatcher>,
    /// Times to play each entry, each with random streams of its own
    #[arg(long, value_name = "R", default_value_t = 1, value_parser = values::count(10_000))]
    repeats: usize,
    /// Play every Nth episode, from the Ith on; I counts from 0
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = values::shard)]
    shard: (usize, usize),
    /// Episodes that share forward passes; the results do not depend on it
    #[arg(long, value_name = "N", default_value = "4", value_parser = values::threads())]
    parallel: NonZeroUsize,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    planner: PlannerArgs,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Name {
    /// Tree-Planner
    Tree,
    /// The entry's own program, with no model
    Gold,
}

pub fn run(args: Args) -> Result<()> {
    let suite = Suite::load(&args.suite, args.scenes.as_deref())?;
    let episodes = Selection { only: args.only, repeats: args.repeats, shard: args.shard }.episodes(&suite)?;
    let load = || anyhow::Ok((args.planner.prompts()?, args.planner.embedder()?, args.model.load_for_planning()?));
    let loaded = args.method.contains(&Name::Tree).then(load).transpose()?;
    let planning = loaded.as_ref().map(|(prompts, embedder, engine)| Planning {
        engine,
        model_name: &args.model.model,
        prompts,
        embedder: embedder.as_ref(),
        settings: args.planner.settings(),
        seed: args.model.seed,
    });
    let methods =
        args.method.contains(&Name::Gold).then_some(Method::Gold).into_iter().chain(planning.iter().map(Method::Tree));
    // Every method's settings are checked against the folder before any episode runs.
    let runners = methods.map(|method| Ok((method.name(), Runner::new(&args.out, &suite, method, &episodes)?)));
    for (name, runner) in runners.collect::<Result<Vec<_>>>()? {
        log(format_args!("{name}: {} of {} episodes to play", runner.pending(), episodes.len()));
        let bar = ProgressBar::new(runner.pending() as u64);
        bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left")?);
        runner.play(args.parallel, &|episode| {
            bar.suspend(|| log(format_args!("{name} {}", describe(episode))));
            bar.inc(1);
        })?;
        bar.finish_and_clear();
    }
    let computed = planning.map(|planning| planning.engine.computed());
    if let Some(computed) = computed {
        log(format_args!("The engine computed {computed} tokens in all"));
    }
    let report = Report::new(&[args.out])?;
    args.output.print(json!({ "rows": report.rows, "engine_tokens": computed.unwrap_or(0) }), &report)
}

fn describe(episode: &Episode) -> String {
    let Episode { id, steps, corrections, seconds, .. } = episode;
    let outcome = match &episode.error {
        Some(error) => format!("error: {error}"),
        None if episode.sr => "success".into(),
        None if episode.exec => "goals not met".into(),
        None => "gave up".into(),
    };
    format!("{id}: {outcome} (steps: {steps}, corrections: {corrections}, {seconds:.1} s)")
}
