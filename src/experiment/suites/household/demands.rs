//! What a task of a TOML suite asks for, in the file's own phrases.

use anyhow::{Context, Result, ensure};

use super::conduct::Conduct;
use super::goal::Goal;
use crate::planner::Ending;
use crate::text::slug;
use crate::world::virtualhome::{Graph, Phrase, Simulator};

/// Kept as phrases, since a follow-up's goals depend on what the earlier instructions have left.
#[derive(Clone, Debug, Default)]
pub(super) struct Demands {
    pub goals: Vec<String>,
    pub leave: Vec<String>,
    pub only: bool,
    pub allow: Vec<String>,
    pub endings: Vec<Ending>,
    pub answer: Vec<String>,
    pub answer_lacks: Vec<String>,
}

impl Demands {
    /// Places pick things as they stand in `graph`. Goals must be false in `house`, where the instruction is given.
    pub fn resolve(&self, graph: &Graph, house: &Simulator) -> Result<(Vec<Goal>, Conduct)> {
        self.check()?;
        let groups = self.groups(graph, house)?;
        let goals = groups.concat();
        let mut conduct = Conduct {
            only: self.only,
            hands_off: goals.is_empty(),
            endings: self.endings.clone(),
            answer: self.answer.iter().map(|text| alternatives(text)).collect(),
            answer_lacks: self.answer_lacks.clone(),
            ..Conduct::default()
        };
        if groups.len() > 1 {
            conduct.order = groups;
        }
        for text in &self.leave {
            let things = Phrase::parse(text).and_then(|phrase| phrase.things(graph));
            conduct
                .leave
                .extend(things.with_context(|| format!("leave \"{text}\""))?);
        }
        for text in &self.allow {
            allow(text, graph, &mut conduct).with_context(|| format!("allow \"{text}\""))?;
        }
        ensure!(
            goals.iter().all(|goal| goal.can_spare(&conduct.leave)),
            "a goal is about a thing that `leave` protects; take it out of one"
        );
        Ok((goals, conduct))
    }

    fn check(&self) -> Result<()> {
        let chosen = [Ending::Finished, Ending::Incomplete, Ending::Refused];
        ensure!(
            self.endings.iter().all(|ending| chosen.contains(ending)),
            "`endings` takes finished, incomplete and refused"
        );
        ensure!(
            self.goals.is_empty() || !self.endings.contains(&Ending::Refused),
            "a task that is refused has no goals; to ask for the possible part, write endings = [\"incomplete\"]"
        );
        ensure!(
            !self.answer.is_empty() || self.answer_lacks.is_empty(),
            "`answer_lacks` needs an `answer`"
        );
        ensure!(
            self.allow.is_empty() || self.only || self.goals.is_empty(),
            "`allow` makes exceptions to `only`; add only = true"
        );
        let answers = self.answer.iter().flat_map(|text| alternatives(text));
        for wording in answers.chain(self.answer_lacks.clone()) {
            ensure!(
                !slug(&wording).is_empty(),
                "the answer \"{wording}\" has no words"
            );
        }
        Ok(())
    }

    /// A line that starts with `then` opens a new group.
    fn groups(&self, graph: &Graph, house: &Simulator) -> Result<Vec<Vec<Goal>>> {
        let mut groups = Vec::new();
        let mut group = Vec::new();
        for text in &self.goals {
            let mut phrase = text.trim_start();
            if let Some((first, rest)) = phrase.split_once(' ')
                && first.eq_ignore_ascii_case("then")
            {
                ensure!(!group.is_empty(), "no goal comes before \"{text}\"");
                groups.push(std::mem::take(&mut group));
                phrase = rest;
            }
            let goals = Goal::by_class(phrase, graph, house);
            group.extend(goals.with_context(|| format!("goal \"{text}\""))?);
        }
        groups.push(group);
        Ok(groups)
    }
}

fn allow(text: &str, graph: &Graph, conduct: &mut Conduct) -> Result<()> {
    let phrase = Phrase::parse(text)?;
    if phrase.is_bare() {
        conduct.allowed_things.extend(phrase.things(graph)?);
    } else {
        conduct
            .allowed_changes
            .extend(phrase.facts(graph)?.concat());
    }
    Ok(())
}

fn alternatives(text: &str) -> Vec<String> {
    text.split(" or ").map(String::from).collect()
}
