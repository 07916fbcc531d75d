use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::ArgMatches;
use clap::parser::ValueSource;
use tree_planner::experiment::arm::Conditions;
use tree_planner::experiment::equipment::Equipment;
use tree_planner::experiment::evolve::Evolution;
use tree_planner::experiment::suite::Catalog;
use tree_planner::experiment::suites::{self, WorldSettings};
use tree_planner::planner::Settings;
use tree_planner::qd::{self, Added, Archive, Parameters, Policy, Statistics};

use super::model::ModelArgs;
use super::planner::{PlannerArgs, equip};
use super::{Output, log, tokens, values};

#[derive(clap::Args)]
pub struct Args {
    /// `transport`, `household-dev` or a suite file; only its train episodes are played
    #[arg(long)]
    suite: String,
    /// The folder for the archive; the same command takes up an unfinished search
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The folder with the suite's houses [default: beside the suite file]
    #[arg(long, value_name = "DIR")]
    scenes: Option<PathBuf>,
    /// A file of seed policies [default: those built in for the suite's world]
    #[arg(long, value_name = "FILE")]
    seeds: Option<PathBuf>,
    /// A search of minutes: 4 + 4 templates on 2 episodes each
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    world: WorldSettings,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    planner: PlannerArgs,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(mut args: Args, matches: &ArgMatches) -> Result<()> {
    let Parameters {
        population,
        iterations,
        episodes,
        ..
    } = &mut args.parameters;
    let quick = Parameters::QUICK;
    let sizes = [
        ("population", population, quick.population),
        ("iterations", iterations, quick.iterations),
        ("episodes", episodes, quick.episodes),
    ];
    for (name, size, quick) in sizes {
        if args.quick && matches.value_source(name) != Some(ValueSource::CommandLine) {
            *size = quick;
        }
    }
    let conditions = &Conditions {
        settings: args.settings,
        world: args.world,
        ..Conditions::default()
    };
    values::check(args.parameters.validate().and(conditions.validate()));
    let suite = &*suites::load(&args.suite, args.scenes.as_deref())?;
    let seeds = &seeds(args.seeds.as_deref(), suite.catalog(), &args.parameters)?;
    let evolution = Evolution {
        suite,
        seeds,
        parameters: &args.parameters,
        conditions,
    };
    evolution.episodes()?;

    let kit = args
        .planner
        .load(&args.model, !conditions.settings.grammar)?;
    let archive = search(
        &evolution,
        &args.out,
        &equip(Some(&kit), &args.model, None)?,
    )?;
    let statistics @ Statistics {
        elites,
        coverage,
        best_quality,
        mean_quality,
        qd_score,
        ..
    } = archive.statistics();
    let text = format!(
        "{elites} elites, coverage {coverage:.2}, best quality {best_quality:.3}, mean {mean_quality:.3}, QD score {qd_score:.2}\n{}\nUse it with: eval --method qd --archive {}",
        tokens(statistics.tokens),
        args.out.display()
    );
    args.output.print(statistics, text)
}

pub fn seeds(
    file: Option<&Path>,
    catalog: &Catalog,
    parameters: &Parameters,
) -> Result<Vec<Policy>> {
    let seeds = qd::seeds(file, &catalog.world)?;
    if seeds.len() > parameters.population {
        log(format_args!(
            "The population has room for the first {} of the {} seeds",
            parameters.population,
            seeds.len()
        ));
    }
    Ok(seeds)
}

/// Runs a search and tells of its progress.
pub fn search(evolution: &Evolution, out: &Path, equipment: &Equipment) -> Result<Archive> {
    let start = Instant::now();
    let parameters = evolution.parameters;
    let archive = evolution.run(out, equipment, &|number, experience, added| {
        let [interaction, directedness] = experience.behaviour.descriptor();
        let seconds = start.elapsed().as_secs();
        let verdict = match added {
            Added::New => "a new niche",
            Added::Improved => "a better elite",
            Added::Rejected => "no elite",
        };
        log(format_args!(
            "[{}/{}, {seconds} s] success {:.2}, quality {:.3} at ({interaction:.2}, {directedness:.2}): {verdict}",
            number + 1,
            parameters.templates(),
            experience.success,
            experience.quality(parameters.success_weight),
        ));
    })?;
    let builds = archive.origin.builds.len();
    if builds > 1 {
        log(format_args!(
            "Its templates were played by {builds} different builds"
        ));
    }
    Ok(archive)
}
