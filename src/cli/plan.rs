use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tree_planner::experiment::player::Player;
use tree_planner::experiment::suites::household::HOUSEHOLD;
use tree_planner::planner::{Ending, Memory, Rollback, Settings, Task};
use tree_planner::qd::{self, Archive};
use tree_planner::world::virtualhome::{DEFAULT_HOUSE, Household, house};
use tree_planner::{Approach, Planned, text};

use super::model::ModelArgs;
use super::planner::PlannerArgs;
use super::{Output, log, print, story, tokens, values};

#[derive(clap::Args)]
pub struct Args {
    /// What to do, such as "Throw away the newspaper" [default: each line of standard input, in the same house]
    #[arg(value_parser = values::task)]
    task: Option<String>,
    /// A built-in house, a house file or a VirtualHome graph
    #[arg(long, value_name = "HOUSE", default_value = DEFAULT_HOUSE)]
    scene: String,
    /// The planning method
    #[arg(long, default_value = "outcome-tree", value_parser = methods())]
    method: Player,
    /// For `qd` and --recover: a folder that `evolve` wrote, or its archive.json [default: the built-in one]
    #[arg(long, value_name = "DIR")]
    archive: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    recovery: qd::Settings,
    #[command(flatten)]
    planner: PlannerArgs,
    #[command(flatten)]
    model: ModelArgs,
}

/// Those that have a model and can act in a house.
fn methods() -> impl TypedValueParser<Value = Player> {
    let fits = |player: &&Player| {
        player
            .method(false)
            .is_some_and(|method| !method.picks_from_menu())
    };
    let names = Player::value_variants()
        .iter()
        .filter(fits)
        .filter_map(Player::to_possible_value);
    PossibleValuesParser::new(names).try_map(|name| Player::from_str(&name, false))
}

pub fn run(mut args: Args) -> Result<()> {
    args.model.prefer_speed()?;
    values::check(args.settings.validate().and(args.recovery.validate()));
    values::require(
        args.recovery.rollback != Rollback::Restore,
        "--rollback restore is for `eval` only",
    );
    let mut world = Household::new(&house(&args.scene)?)?;
    let method = args
        .method
        .method(false)
        .context("this method has no planner")?;
    let repertoire = || {
        args.recovery
            .repertoire(&Archive::load(args.archive.as_deref(), HOUSEHOLD)?)
    };
    let elites = args
        .method
        .recovers(&args.recovery)
        .then(repertoire)
        .transpose()?;
    let recovery = elites.as_deref().map(|elites| (&args.recovery, elites));
    let approach = Approach {
        method,
        settings: &args.settings,
        recovery,
    };
    let kit = args
        .planner
        .load(&args.model, method.embeds(&args.settings))?;

    if args.task.is_none() {
        kit.prepare(approach, &mut world)?;
    }

    // With --json, the story is progress. Otherwise a closed pipe shows when the last line is printed.
    let tell = |text: String| {
        if args.output.json {
            log(text)
        } else {
            print(text).unwrap_or(())
        }
    };
    let mut memory = Memory::default();
    let mut attempt = |task: &Task| {
        kit.plan_next(approach, task, &mut world, &mut memory, |event| {
            story::describe(event, &task.name)
                .into_iter()
                .for_each(tell)
        })
    };
    let mut plan = |name: &str| {
        log("Planning");
        let mut task = Task {
            seed: args.model.seed,
            ..Task::new(name)
        };
        let planned = attempt(&task)?;
        if !is_confirmed(&planned)? {
            return Ok(planned);
        }
        task.program = planned.guess;
        attempt(&task)
    };
    let show = |planned: Planned| args.output.print(&planned, verdict(&planned));
    if let Some(task) = &args.task {
        return show(plan(task)?);
    }

    let mut failed = 0;
    if io::stdin().is_terminal() {
        log("Type one task a line. The house stays as each leaves it. Ctrl-D ends.");
    }
    while let Some(line) = next_line()? {
        let line = text::read_from(&line[..], "the task");
        if line.as_ref().is_ok_and(|line| line.trim().is_empty()) {
            continue;
        }
        match line.and_then(|task| plan(task.trim())) {
            Ok(planned) => show(planned)?,
            // One task that cannot be planned must not cost the loaded model and the house.
            Err(error) => {
                failed += 1;
                log(format_args!("error: {error:#}"));
                args.output
                    .print(serde_json::json!({ "error": format!("{error:#}") }), "")?;
            }
        }
    }
    ensure!(failed == 0, "{failed} of the tasks ended in an error");
    Ok(())
}

fn next_line() -> Result<Option<Vec<u8>>> {
    let line = io::stdin().lock().split(b'\n').next();
    line.transpose().context("cannot read standard input")
}

/// Asks about a guess, if there is somebody to ask.
fn is_confirmed(planned: &Planned) -> Result<bool> {
    let Some(guess) = planned.guess.as_ref().filter(|_| io::stdin().is_terminal()) else {
        return Ok(false);
    };
    log(format_args!(
        "Do you mean this?\n{guess}\nType y to have it done, or anything else to leave it."
    ));
    let answer = next_line()?
        .unwrap_or_default()
        .trim_ascii()
        .to_ascii_lowercase();
    Ok(answer == b"y" || answer == b"yes")
}

fn verdict(
    Planned {
        steps,
        corrections,
        ending,
        outcomes,
        tokens: used,
        seconds,
        ..
    }: &Planned,
) -> String {
    let verdict = match ending {
        Ending::Finished if outcomes.is_empty() => "Reached the end of a plan",
        Ending::Finished => "All of it is done",
        Ending::OutOfCorrections => "Stopped with no correction left",
        Ending::CutOff => "Stopped where the plan was cut off at --max-tokens or --max-steps",
        Ending::Incomplete => "Not all of it is done",
        Ending::Refused => "None of it is done",
        Ending::OutOfPlans => "Stopped with no plan left",
    };
    format!(
        "\n{verdict}. Steps: {}, corrections: {corrections}.\n{}, {seconds:.1} s",
        steps.len(),
        tokens(*used)
    )
}
