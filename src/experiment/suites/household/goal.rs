//! What a task asks for, and how far a final state meets it.

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::experiment::episode::{Score, Verdict};
use crate::world::virtualhome::{
    CHARACTER, Count, Fact, Graph, Household, Node, Phrase, Relation, Simulator,
};

/// One condition, as the facts that would each meet it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(super) struct Goal {
    strict: Vec<Fact>,
    lenient: Vec<Fact>,
    #[serde(skip)]
    text: String,
    /// Such a goal earns nothing, and counts only if it is undone.
    #[serde(skip)]
    pub held_at_start: bool,
    /// Whether an edge that VirtualHome's rules have left behind meets it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_literal: bool,
}

impl Goal {
    /// A goal about particular nodes. Leniently, their classes and the relations in `also` will do.
    pub fn exact(fact: Fact, also: &[Relation], graph: &Graph, start: &Simulator) -> Result<Self> {
        let peers = |id| -> Result<Vec<_>> {
            let node = graph
                .node(id)
                .with_context(|| format!("a goal names node {id}, which is not in the house"))?;
            Ok(graph.ids_of(&node.class_name).collect())
        };
        let mut lenient = Vec::new();
        match fact {
            Fact::State(id, state) => {
                lenient.extend(peers(id)?.into_iter().map(|id| Fact::State(id, state)))
            }
            Fact::Edge(from, relation, to) => {
                let targets = peers(to)?;
                for from in peers(from)? {
                    for &relation in also.iter().chain([&relation]) {
                        lenient.extend(targets.iter().map(|&to| Fact::Edge(from, relation, to)));
                    }
                }
            }
        }
        lenient.retain(|&other| other == fact || !other.holds(start));
        Ok(Self {
            lenient,
            held_at_start: fact.holds(start),
            ..Self::only(fact, start)
        })
    }

    /// The goal as a test of the graph's edges as they stand.
    pub fn literal(mut self, start: &Simulator) -> Self {
        self.is_literal = true;
        self.held_at_start &= self.strict.iter().any(|fact| fact.is_in_graph(start));
        self
    }

    fn holds(&self, fact: Fact, house: &Simulator) -> bool {
        if self.is_literal {
            fact.is_in_graph(house)
        } else {
            fact.holds(house)
        }
    }

    /// `count` goals, each for a thing of a class to be on or in the target. What holds at the start counts.
    pub fn at_target(
        class: &str,
        relation: Relation,
        target: u32,
        count: usize,
        graph: &Graph,
    ) -> Result<Vec<Self>> {
        let strict: Vec<_> = graph
            .ids_of(class)
            .map(|id| Fact::Edge(id, relation, target))
            .collect();
        ensure!(
            count <= strict.len(),
            "a goal needs {count} of the class {class}, and the house has {}",
            strict.len()
        );
        let loose = strict.iter().copied().filter_map(on_for_in);
        let lenient = strict.iter().copied().chain(loose).collect();
        let goal = Self {
            strict,
            lenient,
            ..Self::default()
        };
        let place = graph.node(target).map_or("", |node| &node.class_name);
        let text = format!("{class} {relation} {place} ({target})");
        Ok(named(vec![goal; count], &text))
    }

    /// A goal that only this fact meets, even leniently.
    pub fn only(fact: Fact, house: &Simulator) -> Self {
        Self {
            strict: vec![fact],
            lenient: vec![fact],
            text: fact.describe(house),
            ..Self::default()
        }
    }

    /// Whether it asks for a thing to be in a room, which VirtualHome's own edges would get wrong.
    pub fn is_about_a_room(&self, graph: &Graph) -> bool {
        let is_about_one = |fact: &Fact| match *fact {
            Fact::Edge(thing, Relation::Inside, place) => {
                let is_agent = graph.ids_of(CHARACTER).any(|id| id == thing);
                !is_agent && graph.node(place).is_some_and(Node::is_room)
            }
            _ => false,
        };
        !self.is_literal && self.strict.iter().any(is_about_one)
    }

    /// Whether it can be met with none of these things changed.
    pub fn can_spare(&self, things: &[u32]) -> bool {
        let is_spared = |fact: &Fact| !things.contains(&fact.subject());
        self.held_at_start || self.strict.iter().any(is_spared)
    }

    /// The goals that a line such as `2 cup on table or 2 cup on desk` stands for: one for each object it needs.
    pub fn by_class(text: &str, graph: &Graph, start: &Simulator) -> Result<Vec<Self>> {
        let phrases: Vec<_> = text
            .split(" or ")
            .map(Phrase::parse)
            .collect::<Result<_>>()?;
        let count = phrases[0].count;
        ensure!(
            phrases.iter().all(|phrase| phrase.count == count),
            "give every side of \"or\" the same count"
        );
        ensure!(
            count != Count::Every || phrases.len() == 1,
            "\"every\" cannot go with \"or\"; give a number"
        );
        let mut objects = Vec::new();
        for phrase in &phrases {
            objects.extend(phrase.facts(graph)?);
        }
        ensure!(
            !objects.is_empty(),
            "no such object is at that place; add one under `given`"
        );
        let fits = |facts: &Vec<Fact>| facts.iter().any(|fact| fact.holds(start));
        ensure!(
            !objects.iter().all(fits),
            "it already holds at the start; change that under `given`"
        );
        let goal = |facts| Self::any_of(facts, start);
        let goals = match count {
            Count::Every => objects.into_iter().map(goal).collect::<Result<_>>()?,
            Count::Some(count) => {
                // A number counts the objects that change.
                objects.retain(|facts| !fits(facts));
                let found = objects.len();
                ensure!(
                    found >= count,
                    "it needs {count} objects to change, and the house has {found}; add more"
                );
                vec![goal(objects.concat())?; count]
            }
        };
        Ok(named(goals, text.trim()))
    }

    /// A goal that each of these facts meets, as far as they can be true.
    fn any_of(mut strict: Vec<Fact>, start: &Simulator) -> Result<Self> {
        strict.retain(|fact| fact.holds(start) || fact.is_attainable(start));
        ensure!(
            !strict.is_empty(),
            "no action can bring that about; check the classes' properties and states"
        );
        // A planner that is shown the goals gets the first, and should not be sent to move what is in its place.
        strict.sort_by_key(|fact| !fact.holds(start));
        let loose = strict
            .iter()
            .filter_map(|&fact| on_for_in(fact))
            .filter(|fact| !fact.holds(start));
        Ok(Self {
            held_at_start: strict[0].holds(start),
            lenient: strict.iter().copied().chain(loose).collect(),
            strict,
            ..Self::default()
        })
    }
}

/// Gives the goals that one phrase stands for its text, with their numbers if there are several.
fn named(mut goals: Vec<Goal>, text: &str) -> Vec<Goal> {
    let count = goals.len();
    for (number, goal) in (1..).zip(&mut goals) {
        goal.text = match count {
            1 => text.into(),
            _ => format!("{text} ({number} of {count})"),
        };
    }
    goals
}

fn on_for_in(fact: Fact) -> Option<Fact> {
    match fact {
        Fact::Edge(from, Relation::On, to) => Some(Fact::Edge(from, Relation::Inside, to)),
        Fact::Edge(from, Relation::Inside, to) => Some(Fact::Edge(from, Relation::On, to)),
        _ => None,
    }
}

pub(super) fn score(goals: &[Goal], actions: &[Vec<String>], end: &Household) -> Score {
    let house = end.simulator();
    let strictly = met(goals, house);
    let leniently = matched(
        goals,
        |goal| &goal.lenient,
        |goal, fact| goal.holds(fact, house),
    );
    let done = count_done(actions, end);
    let all = goals.len() + actions.len();
    let met = count(&strictly) + done;
    let kept = goals.iter().zip(strictly);
    let kept = kept
        .filter(|(goal, met)| goal.held_at_start && *met)
        .count();
    Score {
        sr: met == all,
        sr_lenient: met == all || count(&leniently) + done == all,
        gcr: if met == all {
            1.0
        } else {
            (met - kept) as f64 / (all - kept) as f64
        },
    }
}

pub(super) fn verdicts(goals: &[Goal], actions: &[Vec<String>], end: &Household) -> Vec<Verdict> {
    let done = count_done(actions, end);
    let of_goals = goals.iter().zip(met(goals, end.simulator()));
    let of_goals = of_goals.map(|(goal, met)| Verdict {
        text: goal.text.clone(),
        met,
    });
    let of_actions = actions.iter().enumerate().map(|(at, verbs)| Verdict {
        text: format!("a step with {}", verbs.join(" or ")),
        met: at < done,
    });
    of_goals.chain(of_actions).collect()
}

/// Each of `actions` is a goal too, which is met by one of its verbs after those of the actions before it.
fn count_done(actions: &[Vec<String>], end: &Household) -> usize {
    let mut executed = end.executed();
    actions
        .iter()
        .take_while(|verbs| executed.any(|verb| verbs.iter().any(|other| other == verb)))
        .count()
}

fn met(goals: &[Goal], house: &Simulator) -> Vec<bool> {
    matched(
        goals,
        |goal| &goal.strict,
        |goal, fact| goal.holds(fact, house),
    )
}

/// How many of the goals are met strictly.
pub(super) fn count_met(goals: &[Goal], house: &Simulator) -> usize {
    count(&met(goals, house))
}

/// The goals that did not hold at the start.
pub(super) fn to_achieve(goals: &[Goal]) -> Vec<Goal> {
    let unmet = goals.iter().filter(|goal| !goal.held_at_start);
    unmet.cloned().collect()
}

/// The first change for which no goal is left, where each goal accounts for one change.
pub(super) fn first_unasked(goals: &[Goal], changes: &[Fact], end: &Simulator) -> Option<Fact> {
    let changes: Vec<_> = changes
        .iter()
        .map(|&change| as_asked(change, goals, end))
        .collect();
    let accounted_for = |changes: &[Fact]| {
        count(&matched(
            goals,
            |goal| &goal.lenient,
            |_, fact| changes.contains(&fact),
        ))
    };
    (0..changes.len())
        .find(|&last| accounted_for(&changes[..=last]) <= last)
        .map(|last| changes[last])
}

/// A move as a goal words it. To put a thing on the kitchen table is one way to have it in the kitchen.
fn as_asked(change: Fact, goals: &[Goal], end: &Simulator) -> Fact {
    let mut accepted = goals.iter().flat_map(|goal| &goal.lenient).copied();
    if matches!(change, Fact::State(..)) || accepted.clone().any(|fact| fact == change) {
        return change;
    }
    let encloses = |fact: &Fact| {
        matches!(fact, Fact::Edge(id, Relation::Inside, _) if *id == change.subject())
            && fact.holds(end)
    };
    accepted.find(encloses).unwrap_or(change)
}

/// A fact for each goal, each about an object of its own as far as there is a choice.
pub(super) fn one_way(goals: &[Goal]) -> Vec<Fact> {
    let mut facts = Vec::new();
    for goal in goals {
        let is_free = |fact: &&Fact| {
            !facts
                .iter()
                .any(|&taken| goal.strict.contains(&taken) && taken.subject() == fact.subject())
        };
        facts.extend(goal.strict.iter().find(is_free).copied());
    }
    facts
}

/// Refuses goals that could not all be met even if every fact they accept came true.
pub(super) fn check(goals: &[Goal]) -> Result<()> {
    let enough = count(&matched(goals, |goal| &goal.strict, |_, _| true)) == goals.len();
    ensure!(
        enough,
        "its goals need more objects than the house has, since each needs a fact of its own"
    );
    let in_hand = |fact: &Fact| {
        matches!(
            fact,
            Fact::Edge(_, Relation::HoldsLh | Relation::HoldsRh, _)
        )
    };
    let hands = goals
        .iter()
        .filter(|goal| goal.strict.iter().all(in_hand))
        .count();
    ensure!(
        hands <= 2,
        "its goals need {hands} hands; ask for at most two things to be held"
    );
    Ok(())
}

fn count(met: &[bool]) -> usize {
    met.iter().filter(|&&met| met).count()
}

/// Whether each goal has a true fact of its own, among its `facts`: a maximum bipartite matching, by augmenting paths.
fn matched(
    goals: &[Goal],
    facts: fn(&Goal) -> &[Fact],
    holds: impl Fn(&Goal, Fact) -> bool,
) -> Vec<bool> {
    // Among alternatives, either hand makes one fact, as do on and in: a cup held in both hands is not two cups.
    let claim = |fact: Fact| match fact.either_hand() {
        Fact::Edge(from, Relation::Inside, to) => Fact::Edge(from, Relation::On, to),
        fact => fact,
    };
    let claims = |goal: &Goal| {
        let facts = facts(goal);
        facts
            .iter()
            .copied()
            .filter(|&fact| holds(goal, fact))
            .map(|fact| if facts.len() > 1 { claim(fact) } else { fact })
            .collect()
    };
    let claims: Vec<Vec<_>> = goals.iter().map(claims).collect();
    let mut owners = FxHashMap::default();
    (0..claims.len())
        .map(|goal| assign(goal, &claims, &mut owners, &mut FxHashSet::default()))
        .collect()
}

fn assign(
    goal: usize,
    claims: &[Vec<Fact>],
    owners: &mut FxHashMap<Fact, usize>,
    tried: &mut FxHashSet<Fact>,
) -> bool {
    for &fact in &claims[goal] {
        if tried.insert(fact)
            && owners
                .get(&fact)
                .copied()
                .is_none_or(|owner| assign(owner, claims, owners, tried))
        {
            owners.insert(fact, goal);
            return true;
        }
    }
    false
}
