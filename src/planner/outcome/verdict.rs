//! What became of each clause of an instruction.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The clause, as a line of the goal program.
    pub text: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It was seen to hold.
    Met,
    /// A thing that it names is not there, or not as many.
    Absent,
    /// No steps can bring it about.
    Impossible,
    NotUnderstood,
    /// Steps were tried and did not bring it about.
    Failed,
}

/// Why work on a clause stopped short.
#[derive(Debug)]
pub enum Stop {
    Unmet(Status, String),
    /// A step failed for this reason, and no correction was left.
    OutOfCorrections(String),
    /// The world has ended the episode.
    Over,
    Error(anyhow::Error),
}

pub type Attempt<T = ()> = Result<T, Stop>;

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl Outcome {
    pub fn is_met(&self) -> bool {
        self.status == Status::Met
    }
}

impl Status {
    pub(super) fn because(self, reason: impl Into<String>) -> Stop {
        Stop::Unmet(self, reason.into())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Met => "met",
            Self::Absent => "absent",
            Self::Impossible => "impossible",
            Self::NotUnderstood => "not understood",
            Self::Failed => "failed",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.status, self.text)?;
        self.reason
            .iter()
            .try_for_each(|reason| write!(f, " ({reason})"))
    }
}
