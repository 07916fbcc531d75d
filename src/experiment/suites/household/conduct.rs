//! What a task asks beyond its goals: an order, things to leave alone, a reply or an ending.

use serde::Serialize;

use super::goal::{self, Goal};
use crate::planner::Ending;
use crate::text::slug;
use crate::world::virtualhome::{Fact, Simulator};

/// The default asks for nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(super) struct Conduct {
    /// Groups of goals. No goal may be met before all the groups ahead of its own have been.
    pub order: Vec<Vec<Goal>>,
    /// Things that must not be moved or switched at any step.
    pub leave: Vec<u32>,
    /// Whether nothing may end up moved or switched but for a goal.
    pub only: bool,
    /// Things that may change in any way in spite of `only`.
    pub allowed_things: Vec<u32>,
    /// Changes that may be made in spite of `only`.
    pub allowed_changes: Vec<Fact>,
    /// Whether `only` holds at every step, so that a thing cannot be moved and put back.
    pub hands_off: bool,
    /// The right endings. If there are none, any will do by which the planner reaches its end.
    pub endings: Vec<Ending>,
    /// The reply must have one of the wordings in each of these lists.
    pub answer: Vec<Vec<String>>,
    /// The reply must have none of these wordings.
    pub answer_lacks: Vec<String>,
}

impl Conduct {
    /// Whether the task depends on what the planner says, so that no state of the house settles it.
    pub fn needs_reply(&self) -> bool {
        !self.endings.is_empty() || !self.answer.is_empty()
    }

    /// Whether an episode that ends so is scored at all.
    pub fn scores(&self, ending: Ending) -> bool {
        ending.is_end() || self.endings.contains(&ending)
    }

    /// The shortest right reply to a question.
    pub fn model_answer(&self) -> Option<String> {
        let wordings: Vec<_> = self.answer.iter().map(|list| list[0].as_str()).collect();
        (!wordings.is_empty()).then(|| wordings.join(", "))
    }

    fn is_allowed(&self, change: Fact, house: &Simulator) -> bool {
        house.is_incidental(change)
            || self.allowed_things.contains(&change.subject())
            || self.allowed_changes.contains(&change)
    }

    fn check_ending(&self, ending: Ending) -> Result<(), String> {
        if self.endings.is_empty() || self.endings.contains(&ending) {
            return Ok(());
        }
        Err(match ending {
            Ending::Finished => "it says that it finished a task that cannot be done in full",
            _ => "it says that a part is undone, which is not the right ending",
        }
        .into())
    }

    fn check_reply(&self, reply: &str) -> Result<(), String> {
        let padded = |text: &str| format!("_{}_", slug(text));
        let words = padded(reply);
        let has = |wording: &&String| words.contains(&padded(wording));
        for wordings in &self.answer {
            if !wordings.iter().any(|wording| has(&wording)) {
                return Err(format!("no answer says \"{}\"", wordings[0]));
            }
        }
        match self.answer_lacks.iter().find(has) {
            Some(wording) => Err(format!("the answer says \"{wording}\"")),
            None => Ok(()),
        }
    }
}

/// Holds the steps of one instruction to its conduct.
#[derive(Clone)]
pub(super) struct Referee<'a> {
    conduct: &'a Conduct,
    start: Simulator,
    /// How many groups of the order have been met.
    groups_met: usize,
    /// The first wrong step. Taking it back does not mend it.
    mistake: Option<String>,
}

impl<'a> Referee<'a> {
    pub fn new(conduct: &'a Conduct, start: &Simulator) -> Self {
        Self {
            conduct,
            start: start.clone(),
            groups_met: 0,
            mistake: None,
        }
    }

    /// Sees the house after a successful step.
    pub fn watch(&mut self, house: &Simulator) {
        if self.mistake.is_none() {
            let checked = self.check_order(house).and(self.check_left_alone(house));
            self.mistake = checked.err();
        }
    }

    /// What was wrong with an instruction that ended so, apart from goals that are not met.
    pub fn judge(
        &self,
        goals: &[Goal],
        end: &Simulator,
        ending: Ending,
        reply: &str,
    ) -> Result<(), String> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.clone());
        }
        self.conduct.check_ending(ending)?;
        self.check_nothing_else(goals, end)?;
        self.conduct.check_reply(reply)
    }

    fn check_order(&mut self, house: &Simulator) -> Result<(), String> {
        let [current, later @ ..] = &self.conduct.order[self.groups_met..] else {
            return Ok(());
        };
        let is_begun = |group: &Vec<Goal>| goal::count_met(&goal::to_achieve(group), house) > 0;
        if later.iter().any(is_begun) {
            return Err("it met the goals in another order".into());
        }
        if goal::count_met(current, house) == current.len() {
            self.groups_met += 1;
        }
        Ok(())
    }

    fn check_left_alone(&self, house: &Simulator) -> Result<(), String> {
        let conduct = self.conduct;
        if conduct.leave.is_empty() && !conduct.hands_off {
            return Ok(());
        }
        let is_forbidden = |change: &Fact| {
            conduct.leave.contains(&change.subject())
                || conduct.hands_off && !conduct.is_allowed(*change, house)
        };
        let changes = house.disturbances(&self.start).into_iter();
        let changed = changes.filter(is_forbidden).map(Fact::subject);
        // A cup that is carried off on its tray is still on the tray.
        let had = self.start.carried();
        let taken = house.carried().into_iter();
        let taken = taken.filter(|id| conduct.leave.contains(id) && !had.contains(id));
        match changed.chain(taken).next() {
            Some(id) => Err(format!("it did not leave the {} alone", house.class_of(id))),
            None => Ok(()),
        }
    }

    fn check_nothing_else(&self, goals: &[Goal], end: &Simulator) -> Result<(), String> {
        if !self.conduct.only {
            return Ok(());
        }
        let mut changes = end.disturbances(&self.start);
        changes.retain(|&change| !self.conduct.is_allowed(change, end));
        match goal::first_unasked(&goal::to_achieve(goals), &changes, end) {
            Some(change) => Err(format!(
                "it moved or switched the {}, which no goal asks for",
                end.class_of(change.subject())
            )),
            None => Ok(()),
        }
    }
}
