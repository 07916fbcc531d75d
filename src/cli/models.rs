use std::path::PathBuf;

use anyhow::Result;
use comfy_table::{Table, presets::NOTHING};
use serde::Serialize;
use serde_json::json;
use tree_planner::lm::{Source, cache_folder, presets};

use super::model::fetch;
use super::{Output, print};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Download all that a run needs: the models, and BERT
    Pull {
        /// Presets or hub ids
        #[arg(default_value = presets()[0].name.as_str())]
        models: Vec<String>,
        /// Also copy them here as plain files; offline, set HF_HUB_CACHE to this folder
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

#[derive(Serialize)]
struct Listed {
    name: String,
    repo: String,
    cached: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Some(Command::Pull { models, to }) = args.command else {
        return list(&args.output);
    };
    let sources = models
        .iter()
        .map(|model| Source::parse(model))
        .collect::<Result<Vec<_>>>()?;
    for source in sources.into_iter().chain([Source::embedder()]) {
        let folder = fetch(&source)?;
        let folder = to
            .as_deref()
            .map_or(Ok(folder), |cache| source.copy_to(cache))?;
        print(format_args!("{source}: {}", folder.display()))?;
    }
    Ok(())
}

/// The presets, and then whatever else is whole in the cache.
fn list(output: &Output) -> Result<()> {
    let listed = |name: String, source: Source| Listed {
        name,
        repo: source.to_string(),
        cached: source.local().is_some(),
    };
    let mut models: Vec<_> = presets()
        .iter()
        .map(|preset| listed(preset.name.clone(), preset.into()))
        .collect();
    for source in Source::cached() {
        if !models.iter().any(|model| model.repo == source.to_string()) {
            models.push(listed(source.to_string(), source));
        }
    }
    let mut table = Table::new();
    table
        .load_style(NOTHING)
        .set_header(["model", "repository", "cached"]);
    table.add_rows(models.iter().map(|model| {
        [
            model.name.as_str(),
            &model.repo,
            if model.cached { "yes" } else { "" },
        ]
    }));
    let cache = cache_folder();
    output.print(
        json!({ "cache": cache.to_string_lossy(), "models": models }),
        format_args!("{}\nThe cache is {}", table.trim_fmt(), cache.display()),
    )
}
