use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use tree_planner::experiment::import::{self, Imported};

use super::Output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// The Embodied Agent Interface's VirtualHome tasks, with their human-labelled goals
    Eai {
        /// The wheel from `pip download --no-deps eai-eval==1.0.5`, or the folder it unpacks to
        wheel: PathBuf,
        #[command(flatten)]
        target: Target,
    },
    /// TDW-MAT's 24 test and 24 train episodes, for the native transport simulator
    TdwMat {
        /// A checkout of CoELA, or its tdw_mat/dataset folder
        coela: PathBuf,
        /// The .tar.gz from `pip download --no-deps magnebot`, or the package's folder
        #[arg(long, value_name = "PATH")]
        magnebot: PathBuf,
        #[command(flatten)]
        target: Target,
    },
    /// WAH-NL's tasks, each with its first instruction, under ReAcTree's rules of sight and steps
    Wah {
        /// The official JSON file of test or train tasks
        file: PathBuf,
        /// A JSON object with other names for classes, such as {"coffeetable": "coffee table"}
        #[arg(long, value_name = "FILE")]
        names: Option<PathBuf>,
        #[command(flatten)]
        target: Target,
    },
    /// VirtualHome program files; the goals are what each program changes
    Virtualhome {
        /// A program file, or a folder of .txt files
        programs: PathBuf,
        /// One house for all, or a folder with a .json graph at each program's path
        #[arg(long, value_name = "PATH")]
        graphs: PathBuf,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
struct Target {
    /// The suite file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<()> {
    let (imported, Target { out, output }) = match args.source {
        Source::Eai { wheel, target } => (import::eai(&wheel)?.save(&target.out)?, target),
        Source::TdwMat {
            coela,
            magnebot,
            target,
        } => (import::tdw_mat(&coela, &magnebot, &target.out)?, target),
        Source::Wah {
            file,
            names,
            target,
        } => (
            import::wah(&file, names.as_deref())?.save(&target.out)?,
            target,
        ),
        Source::Virtualhome {
            programs,
            graphs,
            target,
        } => (
            import::programs(&programs, &graphs)?.save(&target.out)?,
            target,
        ),
    };
    let Imported {
        entries,
        unscored,
        gold_fails,
    } = &imported;
    let mut lines = vec![format!("Wrote {entries} entries to {}", out.display())];
    for (reason, ids) in unscored
        .iter()
        .map(|entry| (&entry.reason, &entry.id))
        .into_group_map()
        .iter()
        .sorted()
    {
        lines.push(format!(
            "Left out {}, as {reason}: {}",
            ids.len(),
            ids.iter().join(", ")
        ));
    }
    if !gold_fails.is_empty() {
        lines.push(format!(
            "Kept {} whose own program misses the goals: {}",
            gold_fails.len(),
            gold_fails.join(", ")
        ));
    }
    output.print(&imported, lines.join("\n"))
}
