//! `replay`: run a script in a house, with no model.

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use tree_planner::{
    text,
    world::Line,
    world::virtualhome::{DEFAULT_HOUSE, Household, Record, heading, house, parse_script},
};

#[derive(clap::Args)]
pub struct Args {
    /// A file with one step a line, such as `[Walk] <table> (1)`
    script: PathBuf,
    /// A built-in house, a house file or a VirtualHome graph
    #[arg(long, value_name = "HOUSE", default_value = DEFAULT_HOUSE)]
    scene: String,
    /// Read the numbers in parentheses as node ids
    #[arg(long)]
    node_ids: bool,
    /// Print one JSON object a step, with all that it changed
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let script = text::unix_lines(&text::read(&args.script)?);
    let unusable = || format!("cannot use the script {}", args.script.display());
    let lines = parse_script(&script).with_context(unusable)?;
    for line in script
        .lines()
        .take(heading(&script))
        .filter(|line| !line.starts_with('#'))
    {
        super::log(format_args!("Read as the heading, not as a step: {line}"));
    }
    let graph = house(&args.scene)?;
    let lines = if args.node_ids {
        lines.into_iter().map(Line::by_id).collect()
    } else {
        graph.recognise_ids(lines).with_context(unusable)?
    };
    let mut household = Household::new(&graph)?;
    write(lines, &mut household, &args).context(super::UNWRITABLE)
}

fn write(lines: Vec<Line>, household: &mut Household, args: &Args) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let (steps, mut succeeded) = (lines.len(), 0);
    for line in lines {
        let record = household.replay(&line);
        succeeded += usize::from(record.ok);
        let shown = if args.json {
            serde_json::to_string(&record)?
        } else {
            describe(&line, &record)
        };
        writeln!(out, "{}", text::printable(&shown))?;
    }
    if !args.json {
        writeln!(out, "{succeeded} of {steps} steps succeeded")?;
    }
    Ok(out.flush()?)
}

fn describe(line: &Line, record: &Record) -> String {
    let outcome = if record.ok { "ok" } else { "failed" };
    let step = format!("{outcome:6}  {}", line.action);
    if record.error.is_empty() {
        return step;
    }
    format!("{step}\n        {}", record.error)
}
