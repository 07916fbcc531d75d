use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Map, json};
use tree_planner::report::{Analysis, Format, Report};

use super::{Output, print, values};

#[derive(clap::Args)]
pub struct Args {
    /// Folders that `eval` wrote; shards of one run make one row
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The analyses, with commas between them
    #[arg(long, value_name = "NAME", value_delimiter = ',', default_value = "main")]
    table: Vec<Analysis>,
    /// Every analysis
    #[arg(long, conflicts_with = "table")]
    all: bool,
    /// How to write them
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Format,
    /// The row that `paired` compares the others with [default: the first]
    #[arg(long, value_name = "LABEL")]
    against: Option<String>,
    /// What a million billed tokens cost, for `tokens`
    #[arg(long, value_parser = values::price)]
    price: Option<f64>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<()> {
    let analyses = if args.all { Analysis::value_variants() } else { &args.table };
    values::require(
        args.format != Format::Csv || analyses.len() == 1,
        "a CSV file holds one table; choose it with --table",
    );
    let mut report = Report::new(&args.folders)?;
    report.caveats().for_each(super::log);
    report.price = args.price;
    args.against.as_deref().map(|label| report.against(label)).transpose()?;
    let tables = analyses.iter().filter_map(|&analysis| Some((analysis.to_possible_value()?, report.table(analysis))));
    if args.output.json || args.format == Format::Json {
        let tables: Map<_, _> = tables.map(|(about, table)| (about.get_name().into(), table.to_json())).collect();
        return print(json!({ "rows": report.rows(), "tables": tables }));
    }
    for (about, table) in tables {
        let (text, name) = (table.render(args.format)?, about.get_name());
        let title = format!("{name}: {}", about.get_help().map(ToString::to_string).unwrap_or_default());
        match args.format {
            _ if text.is_empty() => super::log(format_args!("These runs have nothing for the table `{name}`")),
            _ if analyses.len() == 1 => print(text)?,
            Format::Markdown => print(format_args!("## {title}\n\n{text}\n"))?,
            Format::Latex => print(format_args!("% {title}\n{text}\n"))?,
            _ => print(format_args!("{title}\n\n{text}\n"))?,
        }
    }
    Ok(())
}
