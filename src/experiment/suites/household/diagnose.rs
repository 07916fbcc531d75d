//! What the sampled plans were worth, worked out after the episode with the goals in hand.

use anyhow::Result;

use super::stage::Stage;
use super::{Entry, Script};
use crate::experiment::diagnosis::{Cause, Diagnosis};
use crate::experiment::episode::Score;
use crate::planner::{END, Ending, Event, Plan};
use crate::world::virtualhome::Household;
use crate::world::{Action, Environment, Line};

impl Diagnosis {
    pub(super) fn of(
        events: &[Event],
        success: bool,
        entry: &Entry,
        start: &Stage,
    ) -> Result<Option<Self>> {
        let sampled = events.iter().find_map(|event| {
            if let Event::Sampled { plans, .. } = event {
                Some(plans)
            } else {
                None
            }
        });
        let Some(plans) = sampled else {
            return Ok(None);
        };
        let parse = |plan: &Plan| {
            plan.steps
                .iter()
                .map(|step| Action::parse(step, &start.schema().verbs))
                .collect()
        };
        let actions: Vec<Vec<Action>> = plans.iter().map(parse).collect::<Result<_, _>>()?;
        let score = |(plan, actions): (&Plan, &Vec<Action>)| {
            let mut stage = start.clone();
            let ending = stage.run(
                &Script {
                    lines: actions.iter().cloned().map(Line::from).collect(),
                },
                &mut |_| {},
            );
            let ends = ending == Ending::Finished && plan.sample.finished && !actions.is_empty();
            if ends || stage.is_over() && !stage.is_cut_off() {
                stage.score()
            } else {
                Score::default()
            }
        };
        let scores: Vec<_> = plans.iter().zip(&actions).map(score).collect();
        let correct: Vec<_> = plans
            .iter()
            .zip(&scores)
            .filter(|(_, score)| score.sr)
            .map(|(plan, _)| &plan.steps)
            .collect();

        let (mut critical, mut right) = (0, 0);
        for event in events {
            let Event::Decided {
                path,
                children,
                chosen,
                ..
            } = event
            else {
                continue;
            };
            let next = correct
                .iter()
                .filter_map(|steps| steps.strip_prefix(&path[..]));
            let next: Vec<_> = next
                .map(|rest| rest.first().map_or(END, String::as_str))
                .collect();
            let good: Vec<_> = children
                .iter()
                .map(|child| next.contains(&child.action.as_str()))
                .collect();
            if good.contains(&true) && good.contains(&false) {
                critical += 1;
                right += usize::from(good[*chosen]);
            }
        }

        let excused = |(plan, actions): (&Plan, &Vec<_>)| {
            plan.sample.finished && excused(entry, &start.world, actions)
        };
        let cause = (!success).then(|| match correct.is_empty() {
            false => Cause::Deciding,
            true if plans.iter().zip(&actions).any(excused) => Cause::World,
            true => Cause::NoCorrectPlan,
        });
        Ok(Some(Self {
            plans: scores,
            critical,
            right,
            cause,
        }))
    }
}

/// Whether a plan meets the goals leniently when names are bound with full knowledge, and a step that fails gets a
/// second try after a Find of its objects.
fn excused(entry: &Entry, start: &Household, actions: &[Action]) -> bool {
    let mut world = start.clone().informed();
    let runs = actions.iter().all(|action| {
        let mut finds = action.args.iter().map(|object| Action {
            verb: "Find".into(),
            args: vec![object.clone()],
        });
        world.step(action).is_ok()
            || finds.all(|find| world.step(&find).is_ok()) && world.step(action).is_ok()
    });
    runs && entry.score(&world).sr_lenient
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::arm::Protocol;
    use crate::experiment::suites::household::HouseholdSuite;
    use crate::lm::Sample;
    use crate::planner::Child;

    /// A failed episode of "Turn off the stove" that sampled these verbs on the stove and took the first child.
    fn diagnose(plans: &[&str]) -> Diagnosis {
        let suite = HouseholdSuite::load("household-dev", None).unwrap();
        let entry = suite
            .entries
            .iter()
            .find(|entry| entry.id == "turn_off_the_stove@flat")
            .unwrap();
        let plan = |verbs: &&str| Plan {
            sample: Sample {
                finished: !verbs.ends_with(' '),
                ..Sample::default()
            },
            steps: verbs
                .split_whitespace()
                .map(|verb| format!("[{verb}] <stove> (1)"))
                .collect(),
            notes: Vec::new(),
        };
        let plans: Vec<_> = plans.iter().map(plan).collect();
        let children = plans.iter().map(|plan| Child {
            action: plan.steps[0].clone(),
            plans: 1,
            probability: 0.5,
        });
        let decided = Event::Decided {
            path: Vec::new(),
            children: children.collect(),
            chosen: 0,
            flipped: None,
        };
        let start = Stage::new(entry, entry.household().unwrap(), Protocol::Default);
        Diagnosis::of(
            &[
                Event::Sampled {
                    plans,
                    tree: Vec::new(),
                },
                decided,
            ],
            false,
            entry,
            &start,
        )
        .unwrap()
        .unwrap()
    }

    #[test]
    fn a_failure_is_put_down_to_deciding_the_world_or_sampling() {
        let Diagnosis {
            plans,
            critical,
            right,
            cause,
        } = diagnose(&["Find Touch", "Walk SwitchOff"]);
        assert_eq!(
            (plans[0].gcr, plans[1].gcr, critical, right, cause),
            (0.0, 1.0, 1, 0, Some(Cause::Deciding))
        );
        assert_eq!(
            diagnose(&["Find Touch", "SwitchOff"]).cause,
            Some(Cause::World)
        );
        // One fails after its goal is met, and one is cut off.
        assert_eq!(
            diagnose(&["Find SwitchOff Sit", "Walk SwitchOff "]).cause,
            Some(Cause::NoCorrectPlan)
        );
    }
}
