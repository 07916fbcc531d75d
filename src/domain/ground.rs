//! Grounding: from operators over variables to the steps that could matter to a goal.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::fact::Binding;
use super::{Acquaintance, Knowledge, Literal, Operator, Pattern, Solver, ThingId};

/// An operator with things in place of its variables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub verb: String,
    pub args: Vec<ThingId>,
    pub needs: Vec<Literal>,
    pub achieves: Vec<Literal>,
    /// A negative one may [cover](super::Fact::covers) many facts.
    pub causes: Vec<Literal>,
    pub tidy: Option<Literal>,
}

impl Step {
    fn new(operator: &Operator, verb: &str, binding: &Binding, knowledge: &Knowledge) -> Self {
        let ground = |patterns: &[Pattern]| {
            let literals = patterns.iter().map(|pattern| pattern.ground(binding));
            literals.collect_vec()
        };
        let mut needs = ground(&operator.needs);
        for (each, needed) in &operator.needs_each {
            let bindings = matches(each, binding, knowledge);
            needs.extend(bindings.iter().map(|binding| needed.ground(binding)));
        }
        let variables = operator.takes.iter();
        Self {
            verb: verb.into(),
            args: variables.map(|name| binding[name.as_str()]).collect(),
            needs,
            achieves: ground(&operator.achieves),
            causes: ground(&operator.causes),
            tidy: operator.tidy.as_ref().map(|tidy| tidy.ground(binding)),
        }
    }

    /// In the order in which they take hold.
    pub fn effects(&self) -> impl Iterator<Item = &Literal> {
        self.causes.iter().chain(&self.achieves)
    }

    /// What is in sight is nearer than what is remembered, and what must first be found is the last resort.
    pub(super) fn cost(&self, knowledge: &Knowledge) -> usize {
        let acquaintances = self.args.iter().map(|&thing| knowledge[thing].acquaintance);
        match acquaintances.max() {
            None | Some(Acquaintance::InSight) => 2,
            Some(Acquaintance::Remembered) => 3,
            Some(Acquaintance::Supposed) => 100,
        }
    }
}

impl Solver<'_> {
    /// The steps that achieve a goal, those that achieve their preconditions, and so on.
    pub(super) fn relevant_steps(&self, goals: &[Literal]) -> Vec<Step> {
        let mut wanted: BTreeSet<_> = goals.iter().cloned().collect();
        let mut agenda = goals.to_vec();
        let mut steps = Vec::new();
        while let Some(literal) = agenda.pop() {
            for step in self.achievers(&literal) {
                let needs = step.needs.iter();
                agenda.extend(needs.filter(|&need| wanted.insert(need.clone())).cloned());
                steps.push(step);
            }
        }
        steps.retain(|step| self.allows(step));
        steps
    }

    /// The steps with a literal among their primary effects.
    pub fn achievers(&self, literal: &Literal) -> Vec<Step> {
        let operators = self.operators_for(literal);
        operators
            .flat_map(|(operator, binding)| self.instances(operator, &operator.verbs[0], binding))
            .collect()
    }

    /// The ways to use a verb on these things.
    pub fn uses(&self, verb: &str, things: &[ThingId]) -> Vec<Step> {
        let operators = self.domain.operators.iter();
        let fitting = operators.filter(|operator| {
            operator.takes.len() == things.len() && operator.verbs.iter().any(|own| own == verb)
        });
        let steps = fitting.flat_map(|operator| {
            let variables = operator.takes.iter().map(String::as_str);
            let binding = variables.zip(things.iter().copied()).collect();
            self.instances(operator, verb, binding)
        });
        steps.collect()
    }

    /// If no operator can achieve a goal, whatever is done first: the reason, with `{}` for each of the things.
    pub fn obstacle(&self, goal: &Literal) -> Option<(&str, Vec<ThingId>)> {
        if !self.achievers(goal).is_empty() {
            return None;
        }
        let explained = self.operators_for(goal).find_map(|(operator, binding)| {
            let mut filters = operator.given.iter();
            let failed =
                filters.find(|&given| matches(given, &binding, self.knowledge).is_empty())?;
            let reason = self.domain.obstacles.get(&failed.head())?;
            Some((reason.as_str(), failed.bound(&binding)))
        });
        Some(explained.unwrap_or(("no action does that", Vec::new())))
    }

    fn operators_for(&self, literal: &Literal) -> impl Iterator<Item = (&Operator, Binding<'_>)> {
        self.domain.operators.iter().flat_map(move |operator| {
            let effects = operator.achieves.iter();
            effects
                .filter(|effect| effect.is_positive == literal.is_positive)
                .filter_map(|effect| effect.unify(&literal.fact, &Binding::new()))
                .map(move |binding| (operator, binding))
        })
    }

    /// Completes a binding in every way that the operator's filter conditions allow. No step takes a thing twice.
    fn instances<'a>(&self, operator: &'a Operator, verb: &str, binding: Binding<'a>) -> Vec<Step> {
        let mut bindings = vec![binding];
        for given in &operator.given {
            let narrowed = bindings
                .iter()
                .flat_map(|binding| matches(given, binding, self.knowledge));
            bindings = narrowed.collect();
        }
        let steps = bindings
            .iter()
            .map(|binding| Step::new(operator, verb, binding, self.knowledge));
        steps.filter(|step| step.args.iter().all_unique()).collect()
    }
}

/// The extensions of a binding under which a pattern holds.
fn matches<'a>(
    pattern: &'a Pattern,
    binding: &Binding<'a>,
    knowledge: &Knowledge,
) -> Vec<Binding<'a>> {
    let facts = knowledge.facts_about(&pattern.fact.predicate, &pattern.bound(binding));
    let mut extensions = facts.filter_map(|fact| pattern.unify(fact, binding));
    if pattern.is_positive {
        extensions.collect()
    } else if extensions.next().is_none() {
        vec![binding.clone()]
    } else {
        Vec::new()
    }
}
