//! The planners' settings. Each is a flag, a key of experiment files and a field of run folders.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// Far past any context, and low enough that a planner which never stops is stopped soon.
const MAX_STEPS: usize = 1000;

/// Where the paper has a setting, that is the default, but for the grammar and the rule of deciding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Planner")]
pub struct Settings {
    /// Plans to sample
    #[arg(short = 'n', long, value_name = "N", default_value_t = DEFAULT.samples)]
    pub samples: usize,
    /// Failed steps to recover from; 0 stops at the first
    #[arg(long, value_name = "K", default_value_t = DEFAULT.max_corrections)]
    pub max_corrections: usize,
    /// The temperature of plan sampling
    #[arg(long, value_name = "T", default_value_t = DEFAULT.temperature)]
    pub temperature: f32,
    /// The temperature of sampling outcomes
    #[arg(long, value_name = "T", default_value_t = DEFAULT.outcome_temperature)]
    pub outcome_temperature: f32,
    /// Draw from the likeliest tokens that together have this probability
    #[arg(long, value_name = "P", default_value_t = DEFAULT.top_p)]
    pub top_p: f32,
    /// The most tokens of one plan or program
    #[arg(long, value_name = "K", default_value_t = DEFAULT.max_tokens)]
    pub max_tokens: usize,
    /// The most steps of a plan that is written step by step
    #[arg(long, value_name = "K", default_value_t = DEFAULT.max_steps)]
    pub max_steps: usize,
    /// Sample freely, and repair object names by BERT similarity
    #[arg(long = "no-grammar", action = clap::ArgAction::SetFalse)]
    pub grammar: bool,
    /// How `tree` decides at a fork
    #[arg(long, value_name = "RULE", value_enum, default_value_t = DEFAULT.decide)]
    pub decide: Rule,
    /// What guides `best-first`
    #[arg(long, value_enum, default_value_t = DEFAULT.weights)]
    pub weights: Weights,
    /// Where its language-guided weights come from
    #[arg(long, value_name = "SOURCE", value_enum, default_value_t = DEFAULT.language)]
    pub language: Language,
    /// Their share in the hybrid weights
    #[arg(long, default_value_t = DEFAULT.alpha)]
    pub alpha: f64,
    /// A part of `outcome-tree` to leave out, to see what it is worth
    #[arg(long, value_name = "PART", value_enum, default_value_t = DEFAULT.without)]
    pub without: Lever,
    /// Let the solver add the steps that each action of `tree` or a baseline needs; the results say so
    #[arg(long)]
    #[serde(default)]
    pub solver_steps: bool,
    /// Decisions with no progress that make a stall
    #[arg(long, value_name = "K", default_value_t = DEFAULT.stall)]
    pub stall: usize,
    /// Count what is seen for the first time as progress too
    #[arg(long)]
    pub discoveries: bool,
}

const DEFAULT: Settings = Settings {
    samples: 25,
    max_corrections: 10,
    temperature: 0.8,
    outcome_temperature: 0.6,
    top_p: 0.95,
    max_tokens: 512,
    max_steps: 30,
    grammar: true,
    decide: Rule::Text,
    weights: Weights::Hybrid,
    language: Language::Scored,
    alpha: 0.5,
    without: Lever::Nothing,
    solver_steps: false,
    stall: 10,
    discoveries: false,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The summed log-probability of the child's own line
    Text,
    /// The same, divided by the line's tokens
    TextMean,
    /// The probability of the child's letter in a list
    Letter,
    /// The same, averaged over every rotation of the list
    LetterRotated,
    /// The paper's: the most frequent of 20 sampled letters
    Vote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Weights {
    /// The child's probability after the steps so far
    Language,
    /// Whether all its objects are in sight
    Environment,
    /// Both, mixed by --alpha
    Hybrid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    /// Scoring the children at each fork
    Scored,
    /// The probabilities met while sampling, at no further cost
    Sampled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Lever {
    Nothing,
    /// The steps that the solver puts before the last
    Mechanics,
    /// Only in stored runs
    #[value(hide = true)]
    Steps,
    /// Only in stored runs
    #[value(hide = true)]
    Facts,
    /// Asking the model which of the world's things a noun means
    Names,
    /// Asking the model where to look first
    Places,
    /// Opening containers to find a thing
    Search,
    /// Choosing among objects of one class by what is seen of them
    Choice,
}

impl Default for Settings {
    fn default() -> Self {
        DEFAULT
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let Self {
            alpha,
            max_steps,
            max_corrections,
            ..
        } = *self;
        ensure!(
            (0.0..=1.0).contains(&alpha),
            "alpha must be from 0 to 1, not {alpha}"
        );
        ensure!(
            !matches!(self.without, Lever::Steps | Lever::Facts),
            "`outcome-tree` writes goal programs, so it has no steps or facts to go without; remove that value"
        );
        ensure!(self.stall > 0, "a stall takes at least 1 decision");
        ensure!(
            (1..=MAX_STEPS).contains(&max_steps),
            "the most steps must be from 1 to {MAX_STEPS}, not {max_steps}"
        );
        ensure!(
            max_corrections <= MAX_STEPS,
            "the most corrections must be at most {MAX_STEPS}, not {max_corrections}"
        );
        self.draws().at(self.outcome_temperature).validate()?;
        self.draws().at(self.temperature).validate()
    }
}
