//! Stall detection (Xu et al., ACM MM 2026, equation 15).

use super::Agent;

/// Counts the decisions since the progress state last changed.
pub struct Stall {
    discoveries: bool,
    progress: usize,
    pub idle: usize,
}

impl Stall {
    /// With `discoveries`, seeing something new is progress too.
    pub fn counting(discoveries: bool, agent: &Agent) -> Self {
        let mut stall = Self {
            discoveries,
            progress: 0,
            idle: 0,
        };
        stall.restart(agent);
        stall
    }

    pub fn restart(&mut self, agent: &Agent) {
        (self.progress, self.idle) = (
            if self.discoveries {
                agent.progress()
            } else {
                agent.milestones()
            },
            0,
        );
    }

    /// Takes note of a completed decision.
    pub fn count(&mut self, agent: &Agent) {
        let Self { progress, idle, .. } = *self;
        self.restart(agent);
        if self.progress <= progress {
            (self.progress, self.idle) = (progress, idle + 1);
        }
    }
}
