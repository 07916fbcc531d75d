//! The planner's arguments, which `plan` and `eval` share.

use std::path::PathBuf;

use anyhow::Result;
use tree_planner::lm::{Bert, Source};
use tree_planner::planner::{Prompts, Settings};

use super::{model, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Planner")]
pub struct PlannerArgs {
    /// Plans to sample
    #[arg(short = 'n', long, value_name = "N", default_value_t = Settings::default().samples, value_parser = values::samples())]
    samples: usize,
    /// Failed steps to recover from; 0 stops at the first
    #[arg(long, value_name = "K", default_value_t = Settings::default().max_corrections)]
    max_corrections: usize,
    /// The temperature of plan sampling
    #[arg(long, value_name = "T", default_value_t = Settings::default().temperature, value_parser = values::temperature)]
    temperature: f32,
    /// Draw from the likeliest tokens that together have this probability
    #[arg(long, value_name = "P", default_value_t = Settings::default().top_p, value_parser = values::top_p)]
    top_p: f32,
    /// The most tokens of one plan
    #[arg(long, value_name = "K", default_value_t = Settings::default().max_tokens, value_parser = values::tokens())]
    max_tokens: usize,
    /// Sample freely, and repair object names by BERT similarity
    #[arg(long)]
    no_grammar: bool,
    /// The BERT model for that, as a hub id or folder [default: sentence-transformers/all-MiniLM-L6-v2]
    #[arg(long, value_name = "MODEL", requires = "no_grammar")]
    embedder: Option<String>,
    /// A folder of prompt templates that replace the built-in ones
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
}

impl PlannerArgs {
    pub fn settings(&self) -> Settings {
        let Self { samples, temperature, top_p, max_tokens, max_corrections, .. } = *self;
        Settings { samples, temperature, top_p, max_tokens, grammar: !self.no_grammar, max_corrections }
    }

    pub fn prompts(&self) -> Result<Prompts> {
        Prompts::load(self.prompts.as_deref())
    }

    pub fn embedder(&self) -> Result<Option<Bert>> {
        let source = self.embedder.as_deref().map_or_else(|| Ok(Source::embedder()), Source::parse)?;
        self.no_grammar.then(|| Bert::load(&model::fetch(&source)?)).transpose()
    }
}
