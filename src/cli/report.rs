use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use globset::GlobMatcher;
use serde_json::{Map, json};
use tree_planner::report::{Analysis, Format, Report};

use super::{Output, print, values};

#[derive(clap::Args)]
pub struct Args {
    /// Folders that `eval` wrote; shards of one run make one row
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The analyses, with commas between them
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        default_value = "main"
    )]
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
    /// Also write everything as one page, with plots and the episodes
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the plots as SVG files into this folder
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// Add to those the trees (SVG and DOT) and routes of the episodes whose id matches
    #[arg(long, value_name = "GLOB", requires = "figures", value_parser = values::glob)]
    episode: Option<GlobMatcher>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<()> {
    let analyses = if args.all {
        Analysis::value_variants()
    } else {
        &args.table
    };
    values::require(
        args.format != Format::Csv || analyses.len() == 1,
        "a CSV file holds one table; choose it with --table",
    );
    let mut report = Report::new(&args.folders)?;
    report.caveats().for_each(super::log);
    report.price = args.price;
    args.against
        .as_deref()
        .map(|label| report.against(label))
        .transpose()?;
    if let Some(path) = &args.html {
        report.write_page(path)?;
        super::log(format_args!("Wrote {}", path.display()));
    }
    if let Some(folder) = &args.figures {
        let count = report.write_figures(folder, args.episode.as_ref())?;
        super::log(format_args!(
            "Wrote {count} figures to {}",
            folder.display()
        ));
    }
    let tables = analyses
        .iter()
        .filter_map(|&analysis| Some((analysis.to_possible_value()?, report.table(analysis))));
    if args.output.json || args.format == Format::Json {
        let tables: Map<_, _> = tables
            .map(|(about, table)| (about.get_name().into(), table.to_json()))
            .collect();
        let caveats: Vec<_> = report.caveats().collect();
        return print(json!({ "rows": report.rows(), "tables": tables, "caveats": caveats }));
    }
    for (about, table) in tables {
        let (text, name) = (table.render(args.format)?, about.get_name());
        let title = format!(
            "{name}: {}",
            about
                .get_help()
                .map(ToString::to_string)
                .unwrap_or_default()
        );
        match args.format {
            _ if text.is_empty() => super::log(format_args!(
                "These runs have nothing for the table `{name}`"
            )),
            _ if analyses.len() == 1 => print(text)?,
            Format::Markdown => print(format_args!("## {title}\n\n{text}\n"))?,
            Format::Latex => print(format_args!("% {title}\n{text}\n"))?,
            _ => print(format_args!("{title}\n\n{text}\n"))?,
        }
    }
    Ok(())
}
