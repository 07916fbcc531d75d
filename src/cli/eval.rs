use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ArgMatches;
use clap::parser::ValueSource;
use globset::GlobMatcher;
use indicatif::HumanDuration;
use serde_json::json;
use tree_planner::experiment::arm::{Arm, Conditions};
use tree_planner::experiment::episode::Episode;
use tree_planner::experiment::evolve::Evolution;
use tree_planner::experiment::given::Plans;
use tree_planner::experiment::player::Player;
use tree_planner::experiment::runner::{Runner, Selection};
use tree_planner::experiment::suites;
use tree_planner::experiment::sweep::Experiment;
use tree_planner::qd::{Archive, Parameters};
use tree_planner::report::{Analysis, Format, Report};
use tree_planner::text;
use tree_planner::world::Split;

use super::model::ModelArgs;
use super::planner::{PlannerArgs, equip};
use super::{Output, evolve, log, values};

const MAX_REPEATS: usize = 10_000;

/// With its file of seed policies.
type Search = (Parameters, Option<PathBuf>);

#[derive(clap::Args)]
pub struct Args {
    /// `paper`, `quick`, `results`, `deciding`, `ablation`, `qd-plan` or an experiment file; flags override it
    #[arg(long, value_name = "FILE")]
    experiment: Option<String>,
    /// `household`, `household-dev`, `household-terse`, `instructions`, `instructions-dev`, `transport` or a suite file
    #[arg(long, required_unless_present = "experiment")]
    suite: Option<String>,
    /// The methods, with commas between them
    #[arg(long, required_unless_present = "experiment", value_delimiter = ',')]
    method: Vec<Player>,
    /// The run folder; the same command takes up an unfinished run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The folder with the suite's houses [default: beside the suite file]
    #[arg(long, value_name = "DIR")]
    scenes: Option<PathBuf>,
    /// Of a suite that has both; `dev` is another name for `train` [default: test]
    #[arg(long)]
    split: Option<Split>,
    /// For `qd` and --recover: a folder that `evolve` wrote, or its archive.json [default: the built-in one]
    #[arg(long, value_name = "DIR")]
    archive: Option<PathBuf>,
    /// Only the episodes whose id matches, such as '*@1'
    #[arg(long, value_name = "GLOB", value_parser = values::glob)]
    only: Option<GlobMatcher>,
    /// Times to play each entry, each with random streams of its own [default: 1]
    #[arg(long, value_name = "R", value_parser = values::count(MAX_REPEATS))]
    repeats: Option<usize>,
    /// Play every Nth episode, from the Ith on; I counts from 0
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = values::shard)]
    shard: (usize, usize),
    /// Play the episodes that ended in an error again
    #[arg(long)]
    retry_errors: bool,
    /// Episodes that share forward passes; on the CPU, the results do not depend on it
    #[arg(long, value_name = "N", default_value = "8", value_parser = values::threads())]
    parallel: NonZeroUsize,
    /// For the method `given`: a JSON object with a plan for each episode id
    #[arg(long, value_name = "FILE")]
    plans: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    planner: PlannerArgs,
    #[command(flatten)]
    model: ModelArgs,
}

impl Args {
    /// Takes from the experiment file whatever no flag gives, and returns its arms and its search.
    fn merge(&mut self, matches: &ArgMatches) -> Result<(Vec<Arm>, Option<Search>)> {
        values::check(self.conditions.validate());
        let file = self
            .experiment
            .as_deref()
            .map(Experiment::load)
            .transpose()?
            .unwrap_or_default();
        let typed = |name: &str| matches.value_source(name) == Some(ValueSource::CommandLine);
        let flags = text::to_map(&self.conditions)?
            .into_iter()
            .filter(|(name, _)| typed(name))
            .collect();
        let arms = file.arms(&self.method, &flags)?;
        ensure!(
            !arms.is_empty(),
            "the experiment names no method; add `method = [...]` or give --method"
        );
        let scores_plans = arms.iter().any(|arm| arm.player == Player::Given);
        values::require(
            scores_plans == self.plans.is_some(),
            "--method given and --plans go together",
        );

        let Experiment {
            suite,
            scenes,
            only,
            repeats,
            model,
            quantize,
            seed,
            prompts,
            split,
            archive,
            evolve,
            seeds,
            ..
        } = file;
        ensure!(
            repeats.is_none_or(|count| (1..=MAX_REPEATS).contains(&count)),
            "repeats must be from 1 to {MAX_REPEATS}"
        );
        self.suite = self.suite.take().or(suite);
        self.scenes = self.scenes.take().or(scenes);
        self.only = self
            .only
            .take()
            .or(only.as_deref().map(values::glob).transpose()?);
        self.split = self.split.or(split);
        self.archive = self.archive.take().or(archive);
        self.repeats = self.repeats.or(repeats);
        self.planner.prompts = self.planner.prompts.take().or(prompts);
        self.model.quantize = self
            .model
            .quantize
            .or(quantize.as_deref().map(str::parse).transpose()?);
        self.model.seed = seed.filter(|_| !typed("seed")).unwrap_or(self.model.seed);
        self.model.model = model
            .filter(|_| !typed("model"))
            .unwrap_or(self.model.model.clone());
        let recovers = arms.iter().any(Arm::recovers);
        Ok((
            arms,
            evolve
                .filter(|_| recovers && self.archive.is_none())
                .map(|parameters| (parameters, seeds)),
        ))
    }
}

pub fn run(mut args: Args, matches: &ArgMatches) -> Result<()> {
    let (arms, search) = args.merge(matches)?;
    let suite = args
        .suite
        .as_deref()
        .context("the experiment names no suite; add `suite = ...` or give --suite")?;
    let suite = &*suites::load(suite, args.scenes.as_deref())?;
    let catalog = suite.catalog();
    if let Some(first) = catalog.unscored.first() {
        log(format_args!(
            "{} tasks are unscored and not played, such as {}: {}",
            catalog.unscored.len(),
            text::printable_line(&first.id),
            first.reason
        ));
    }
    let (split, repeats) = (args.split.unwrap_or_default(), args.repeats.unwrap_or(1));
    let selection = Selection {
        split,
        only: args.only.take(),
        repeats,
        shard: args.shard,
        keeps_shards: matches.value_source("shard") == Some(ValueSource::CommandLine),
        retry_errors: args.retry_errors,
    };
    // All that can be refused before a model loads.
    selection.cases(catalog)?;
    arms.iter().try_for_each(|arm| catalog.admit(arm))?;
    let plans = args
        .plans
        .as_deref()
        .map(|path| Plans::load(path, catalog))
        .transpose()?;
    let needs_archive = search.is_none() && arms.iter().any(Arm::recovers);
    let mut archive = needs_archive
        .then(|| Archive::load(args.archive.as_deref(), &catalog.world))
        .transpose()?;

    let methods = arms.iter().filter_map(|arm| {
        Some((
            arm.player.method(catalog.capabilities.menu)?,
            &arm.conditions.settings,
        ))
    });
    let embeds = methods
        .map(|(method, settings)| method.embeds(settings))
        .reduce(|a, b| a || b);
    let kit = embeds
        .map(|embeds| args.planner.load(&args.model, embeds))
        .transpose()?;
    let equipment = equip(kit.as_ref(), &args.model, plans.as_ref())?;
    if let Some(((parameters, seeds), arm)) =
        search.as_ref().zip(arms.iter().find(|arm| arm.recovers()))
    {
        let (seeds, conditions) = (
            &evolve::seeds(seeds.as_deref(), catalog, parameters)?,
            &arm.conditions,
        );
        let evolution = Evolution {
            suite,
            seeds,
            parameters,
            conditions,
        };
        archive = Some(evolve::search(
            &evolution,
            &args.out.join("archive"),
            &equipment,
        )?);
    }

    let runner = Runner::new(
        &args.out,
        suite,
        &equipment,
        archive.as_ref(),
        &arms,
        &selection,
    )?;
    let (start, pending, done) = (Instant::now(), runner.pending(), AtomicUsize::new(0));
    log(format_args!("{pending} episodes to play"));
    runner.play(args.parallel, &|arm, episode| {
        let done = done.fetch_add(1, Relaxed) + 1;
        let left = HumanDuration(
            start
                .elapsed()
                .mul_f64((pending - done) as f64 / done as f64),
        );
        let result = format!("{} {}", arm.name, describe(episode));
        let result = text::printable_line(&result);
        log(format_args!("[{done}/{pending}, {left} left] {result}"));
    })?;
    let (computed, seconds) = (
        kit.as_ref().map(|kit| kit.engine.computed()),
        start.elapsed().as_secs_f64(),
    );
    if let Some(computed) = computed {
        log(format_args!(
            "The engine computed {computed} tokens in {seconds:.1} s"
        ));
    }
    let report = Report::new(&[args.out])?;
    report.caveats().for_each(log);
    let json = json!({ "rows": report.rows(), "engine_tokens": computed.unwrap_or(0), "engine_seconds": seconds });
    args.output
        .print(json, report.table(Analysis::Main).render(Format::Text)?)?;
    runner.check_results()
}

fn describe(episode: &Episode) -> String {
    let Episode {
        id,
        steps,
        corrections,
        seconds,
        ..
    } = episode;
    let outcome = match &episode.error {
        Some(error) => format!("error: {error}"),
        None if let Some(rate) = episode.measures.transport_rate => {
            format!("transport rate {rate:.2}")
        }
        None if episode.sr => "success".into(),
        None if let Some(mistake) = &episode.mistake => format!("wrong, as {mistake}"),
        None if episode.exec => "goals not met".into(),
        None => "gave up".into(),
    };
    format!("{id}: {outcome} (steps: {steps}, corrections: {corrections}, {seconds:.1} s)")
}
