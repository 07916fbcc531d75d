//! What planners need beside the model, which `plan`, `eval` and `evolve` share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tree_planner::experiment::equipment::{Equipment, Model};
use tree_planner::experiment::given::Plans;
use tree_planner::lm::{Bert, Source};
use tree_planner::planner::Prompts;
use tree_planner::{Kit, text};

use super::model::{self, ModelArgs};

#[derive(clap::Args)]
#[command(next_help_heading = "Planner")]
pub struct PlannerArgs {
    /// The BERT model that compares texts, as a hub id or folder [default: sentence-transformers/all-MiniLM-L6-v2]
    #[arg(long, value_name = "MODEL")]
    embedder: Option<String>,
    /// A folder of prompt templates that replace the built-in ones
    #[arg(long, value_name = "DIR")]
    pub prompts: Option<PathBuf>,
    /// A file of your own tasks with their goal programs; `outcome-tree` is shown those most like its task
    #[arg(long, value_name = "FILE")]
    examples: Option<PathBuf>,
}

impl PlannerArgs {
    pub fn load(&self, model: &ModelArgs, embeds: bool) -> Result<Kit> {
        let mut prompts = Prompts::load(self.prompts.as_deref())?;
        if let Some(file) = &self.examples {
            prompts = prompts.with_programs(file)?;
        }
        let source = self
            .embedder
            .as_deref()
            .map_or_else(|| Ok(Source::embedder()), Source::parse)?;
        let engine = model.load_for_planning()?;
        let embedder = embeds
            .then(|| Bert::load(&model::fetch(&source)?))
            .transpose();
        let embedder = embedder.context("zero-shot and --no-grammar need a BERT model")?;
        Ok(Kit {
            prompts,
            engine,
            embedder,
        })
    }
}

pub fn equip<'a>(
    kit: Option<&'a Kit>,
    args: &'a ModelArgs,
    plans: Option<&'a Plans>,
) -> Result<Equipment<'a>> {
    let model = kit.map(|kit| Model::new(kit, &args.model)).transpose()?;
    Ok(Equipment {
        model,
        plans,
        seed: args.seed,
        build: text::sha256_of_files(&[std::env::current_exe()?])?,
    })
}
