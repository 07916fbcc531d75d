//! What each method is given of the settings.
//!
//! A planner sees its recipe and never the [`Settings`], and a run records the recipe. So no setting can change a
//! result without being on record.

use serde::Serialize;

use super::iterative::Replan;
use super::{Language, Lever, Method, Rule, Settings, Weights};
use crate::lm::Sampling;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Recipe {
    Outcome(OutcomeRecipe),
    Tree(TreeRecipe),
    Iterative(IterativeRecipe),
    ZeroShot(ZeroShotRecipe),
    ProgPrompt(ProgPromptRecipe),
    Coela {},
    CoelaScored {},
    React {},
    Reflexion { stall: usize, discoveries: bool },
    Tot {},
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct OutcomeRecipe {
    #[serde(flatten)]
    pub draws: Draws,
    pub outcome_temperature: f32,
    #[serde(flatten)]
    pub solving: Solving,
}

/// How the solver's steps are taken.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Solving {
    pub(super) max_corrections: usize,
    pub(super) without: Lever,
}

/// What stall recovery is given of the planner's settings.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stalling {
    pub stall: usize,
    pub discoveries: bool,
    /// Runs that do not state it have the default.
    #[serde(skip_serializing_if = "is_default_corrections")]
    pub max_corrections: usize,
}

fn is_default_corrections(count: &usize) -> bool {
    *count == Settings::default().max_corrections
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Draws {
    samples: usize,
    top_p: f32,
    max_tokens: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct TreeRecipe {
    #[serde(flatten)]
    pub draws: Draws,
    pub temperature: f32,
    pub grammar: bool,
    pub max_corrections: usize,
    #[serde(flatten)]
    pub weighing: Weighing,
    #[serde(flatten)]
    pub help: Help,
}

/// How the children of a fork are weighed.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Weighing {
    Deciding { decide: Rule },
    BestFirst(Guidance),
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "weights", rename_all = "kebab-case")]
pub(super) enum Guidance {
    Environment,
    Language { language: Language },
    Hybrid { language: Language, alpha: f64 },
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct IterativeRecipe {
    pub grammar: bool,
    pub max_steps: usize,
    #[serde(flatten)]
    pub replanning: Option<Replanning>,
    #[serde(flatten)]
    pub help: Help,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Replanning {
    /// The method's name tells which.
    #[serde(skip)]
    pub replan: Replan,
    pub max_corrections: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct ZeroShotRecipe {
    pub max_steps: usize,
    #[serde(flatten)]
    pub help: Help,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct ProgPromptRecipe {
    pub grammar: bool,
    pub max_tokens: usize,
    #[serde(flatten)]
    pub help: Help,
}

/// What a method gets beyond its paper's design. A run records it only if it is given.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Help {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub solver_steps: bool,
}

impl Draws {
    /// Sampling, but for its seed, grammar and stop strings.
    pub fn at(self, temperature: f32) -> Sampling {
        Sampling {
            streams: 0..self.samples,
            temperature,
            top_p: self.top_p,
            max_tokens: self.max_tokens,
            ..Sampling::default()
        }
    }
}

impl Solving {
    pub(super) fn uses(self, lever: Lever) -> bool {
        self.without != lever
    }
}

impl Settings {
    pub(super) fn draws(&self) -> Draws {
        Draws {
            samples: self.samples,
            top_p: self.top_p,
            max_tokens: self.max_tokens,
        }
    }

    /// What [`GoalPlanner::without_model`](super::GoalPlanner::without_model) is given.
    pub fn solving(&self) -> Solving {
        Solving {
            max_corrections: self.max_corrections,
            without: self.without,
        }
    }

    pub fn stalling(&self) -> Stalling {
        Stalling {
            stall: self.stall,
            discoveries: self.discoveries,
            max_corrections: self.max_corrections,
        }
    }

    fn guidance(&self) -> Guidance {
        let Self {
            language, alpha, ..
        } = *self;
        match self.weights {
            Weights::Environment => Guidance::Environment,
            Weights::Language => Guidance::Language { language },
            Weights::Hybrid => Guidance::Hybrid { language, alpha },
        }
    }
}

impl Recipe {
    pub fn new(method: Method, settings: &Settings) -> Self {
        let Settings {
            grammar,
            max_corrections,
            max_steps,
            max_tokens,
            decide,
            solver_steps,
            ..
        } = *settings;
        let help = Help { solver_steps };
        let tree = |weighing| {
            Self::Tree(TreeRecipe {
                draws: settings.draws(),
                temperature: settings.temperature,
                grammar,
                max_corrections,
                weighing,
                help,
            })
        };
        let iterative = |replan: Option<Replan>| {
            Self::Iterative(IterativeRecipe {
                grammar,
                max_steps,
                replanning: replan.map(|replan| Replanning {
                    replan,
                    max_corrections,
                }),
                help,
            })
        };
        match method {
            Method::OutcomeTree => Self::Outcome(OutcomeRecipe {
                draws: settings.draws(),
                outcome_temperature: settings.outcome_temperature,
                solving: settings.solving(),
            }),
            Method::Tree => tree(Weighing::Deciding { decide }),
            Method::BestFirst => tree(Weighing::BestFirst(settings.guidance())),
            Method::Iterative => iterative(None),
            Method::LocalReplan => iterative(Some(Replan::Local)),
            Method::GlobalReplan => iterative(Some(Replan::Global)),
            Method::ZeroShot => Self::ZeroShot(ZeroShotRecipe { max_steps, help }),
            Method::Progprompt => Self::ProgPrompt(ProgPromptRecipe {
                grammar,
                max_tokens,
                help,
            }),
            Method::Coela => Self::Coela {},
            Method::CoelaScored => Self::CoelaScored {},
            Method::React => Self::React {},
            Method::Reflexion => Self::Reflexion {
                stall: settings.stall,
                discoveries: settings.discoveries,
            },
            Method::Tot => Self::Tot {},
        }
    }

    /// The templates whose starts are the same in every episode.
    pub fn openings(self) -> Vec<&'static str> {
        let count = if matches!(self, Self::Outcome(_)) {
            4
        } else {
            1
        };
        self.files()[..count].into()
    }

    /// The prompt files that the method may use. The first ones are its [openings](Self::openings).
    pub fn files(self) -> Vec<&'static str> {
        let script = ["opening.jinja", "examples.txt", "sample.jinja"];
        match self {
            Self::Outcome(_) => vec![
                "goals.jinja",
                "same.jinja",
                "member.jinja",
                "synonyms.jinja",
                "programs.txt",
                "own-programs.txt",
                "noun.jinja",
                "whereabouts.jinja",
                "required.jinja",
            ],
            Self::Tree(tree) => script.into_iter().chain(tree.weighing.template()).collect(),
            Self::Iterative(_) => [&script[..], &["step.jinja"]].concat(),
            Self::ZeroShot(_) => vec!["zero-shot.jinja", "examples.txt"],
            Self::ProgPrompt(_) => vec!["program.jinja"],
            Self::Coela {} => vec!["coela.jinja", "coela-answer.jinja"],
            Self::CoelaScored {} => vec!["briefing.jinja", "menu.jinja"],
            Self::React {} => vec!["briefing.jinja", "situation.jinja", "react.jinja"],
            Self::Reflexion { .. } => [Self::React {}.files(), vec!["reflect.jinja"]].concat(),
            Self::Tot {} => vec!["briefing.jinja", "situation.jinja", "tot.jinja"],
        }
    }
}

impl Weighing {
    fn template(self) -> Option<&'static str> {
        match self {
            Self::Deciding {
                decide: Rule::Text | Rule::TextMean,
            } => Some("decide.jinja"),
            Self::Deciding { .. } => Some("letters.jinja"),
            Self::BestFirst(Guidance::Environment) => None,
            Self::BestFirst(
                Guidance::Language { language } | Guidance::Hybrid { language, .. },
            ) => (language == Language::Scored).then_some("weigh.jinja"),
        }
    }
}
