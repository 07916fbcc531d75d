//! What planners need beside the model, which `plan` and `eval` share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tree_planner::lm::{Bert, Source};
use tree_planner::planner::Prompts;

use super::model;

#[derive(clap::Args)]
#[command(next_help_heading = "Planner")]
pub struct PlannerArgs {
    /// The BERT model that compares texts, as a hub id or folder [default: sentence-transformers/all-MiniLM-L6-v2]
    #[arg(long, value_name = "MODEL")]
    embedder: Option<String>,
    /// A folder of prompt templates that replace the built-in ones
    #[arg(long, value_name = "DIR")]
    pub prompts: Option<PathBuf>,
}

impl PlannerArgs {
    pub fn prompts(&self) -> Result<Prompts> {
        Prompts::load(self.prompts.as_deref())
    }

    pub fn embedder(&self, needed: bool) -> Result<Option<Bert>> {
        let source = self.embedder.as_deref().map_or_else(|| Ok(Source::embedder()), Source::parse)?;
        needed
            .then(|| Bert::load(&model::fetch(&source)?))
            .transpose()
            .context("outcome-tree, zero-shot and --no-grammar need a BERT model")
    }
}
