use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use globset::GlobMatcher;
use serde_json::{Map, json};
use tree_planner::report::{Analysis, Format, Report};
use tree_planner::text;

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
        write_page(path, &report)?;
    }
    if let Some(folder) = &args.figures {
        let figures = report.figures(args.episode.as_ref())?;
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        figures
            .iter()
            .try_for_each(|figure| text::replace(&folder.join(&figure.name), &figure.content))?;
        super::log(format_args!(
            "Wrote {} figures to {}",
            figures.len(),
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
        return print(json!({ "rows": report.rows(), "tables": tables }));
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

/// `--html run.json` is a slip, so only a page is ever replaced.
fn write_page(path: &Path, report: &Report) -> Result<()> {
    let is_page = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"));
    ensure!(
        is_page || !path.exists(),
        "{} exists and is no .html file; choose another name",
        path.display()
    );
    text::replace(path, &report.html()?)?;
    super::log(format_args!("Wrote {}", path.display()));
    Ok(())
}
