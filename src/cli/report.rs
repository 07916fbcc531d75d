use std::path::PathBuf;

use anyhow::Result;
use tree_planner::report::Report;

use super::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Folders that `eval` wrote; shards of one run make one row
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<()> {
    let report = Report::new(&args.folders)?;
    args.output.print(&report, &report)
}
