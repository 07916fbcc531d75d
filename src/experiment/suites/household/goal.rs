//! What a task asks for, and how far a final state meets it.

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::experiment::episode::Score;
use crate::world::virtualhome::{Count, Fact, Graph, Household, Phrase, Relation, Simulator};

/// One condition, as the facts that would each meet it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Goal {
    strict: Vec<Fact>,
    lenient: Vec<Fact>,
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
            strict: vec![fact],
            lenient,
        })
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
        Ok(vec![Self { strict, lenient }; count])
    }

    /// A goal that only this fact meets, even leniently.
    pub fn only(fact: Fact) -> Self {
        Self {
            strict: vec![fact],
            lenient: vec![fact],
        }
    }

    /// Whether it can be met with none of these things changed.
    pub fn can_spare(&self, things: &[u32]) -> bool {
        let is_spared = |fact: &Fact| !things.contains(&fact.subject());
        self.strict.iter().any(is_spared)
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
        // An object that is already as the goal wants it earns nothing.
        objects.retain(|facts| !facts.iter().any(|fact| fact.holds(start)));
        ensure!(
            !objects.is_empty(),
            "it already holds at the start; change that under `given`"
        );
        let goal = |mut strict: Vec<Fact>| {
            strict.retain(|fact| fact.is_attainable(start));
            ensure!(
                !strict.is_empty(),
                "no action can bring that about; check the classes' properties and states"
            );
            let loose = strict
                .iter()
                .filter_map(|&fact| on_for_in(fact))
                .filter(|fact| !fact.holds(start));
            Ok(Self {
                lenient: strict.iter().copied().chain(loose).collect(),
                strict,
            })
        };
        match count {
            Count::Every => objects.into_iter().map(goal).collect(),
            Count::Some(count) => {
                let found = objects.len();
                ensure!(
                    found >= count,
                    "it needs {count} objects to change, and the house has {found}; add more"
                );
                Ok(vec![goal(objects.concat())?; count])
            }
        }
    }
}

fn on_for_in(fact: Fact) -> Option<Fact> {
    match fact {
        Fact::Edge(from, Relation::On, to) => Some(Fact::Edge(from, Relation::Inside, to)),
        Fact::Edge(from, Relation::Inside, to) => Some(Fact::Edge(from, Relation::On, to)),
        _ => None,
    }
}

/// Each of `actions` is a goal too, which is met by one of its verbs after those of the actions before it.
pub(super) fn score(goals: &[Goal], actions: &[Vec<String>], end: &Household) -> Score {
    let holds = |fact: Fact| fact.holds(end.simulator());
    let mut executed = end.executed();
    let done = actions
        .iter()
        .take_while(|verbs| executed.any(|verb| verbs.iter().any(|other| other == verb)))
        .count();
    let met = done + count_met(goals, end.simulator());
    let all = goals.len() + actions.len();
    Score {
        sr: met == all,
        sr_lenient: met == all
            || done + most_met(goals.iter().map(|goal| &goal.lenient), holds) == all,
        gcr: if all == 0 {
            1.0
        } else {
            met as f64 / all as f64
        },
    }
}

/// How many of the goals are met strictly.
pub(super) fn count_met(goals: &[Goal], house: &Simulator) -> usize {
    most_met(goals.iter().map(|goal| &goal.strict), |fact| {
        fact.holds(house)
    })
}

/// The first change for which no goal is left, where each goal accounts for one change.
pub(super) fn first_unasked(goals: &[Goal], changes: &[Fact], end: &Simulator) -> Option<Fact> {
    let changes: Vec<_> = changes
        .iter()
        .map(|&change| as_asked(change, goals, end))
        .collect();
    let accounted_for = |changes: &[Fact]| {
        let lenient = goals.iter().map(|goal| &goal.lenient);
        most_met(lenient, |fact| changes.contains(&fact))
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
    let enough = most_met(goals.iter().map(|goal| &goal.strict), |_| true) == goals.len();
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

/// How many goals can each have a true fact of their own: a maximum bipartite matching, by augmenting paths.
fn most_met<'a>(goals: impl Iterator<Item = &'a Vec<Fact>>, holds: impl Fn(Fact) -> bool) -> usize {
    // Among alternatives, either hand makes one fact, as do on and in: a cup held in both hands is not two cups.
    let claim = |fact: Fact| match fact.either_hand() {
        Fact::Edge(from, Relation::Inside, to) => Fact::Edge(from, Relation::On, to),
        fact => fact,
    };
    let claims = |facts: &Vec<Fact>| {
        facts
            .iter()
            .copied()
            .filter(|&fact| holds(fact))
            .map(|fact| if facts.len() > 1 { claim(fact) } else { fact })
            .collect()
    };
    let claims: Vec<Vec<_>> = goals.map(claims).collect();
    let mut owners = FxHashMap::default();
    (0..claims.len())
        .filter(|&goal| assign(goal, &claims, &mut owners, &mut FxHashSet::default()))
        .count()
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
