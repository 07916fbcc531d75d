//! Playing and scoring an entry, one instruction after another.

use std::collections::HashSet;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Entry, Script, Stage};
use crate::experiment::arm::Protocol;
use crate::experiment::diagnosis::Diagnosis;
use crate::experiment::episode::{Reference, Score};
use crate::experiment::given::{EARLIER_INSTRUCTION, LAST_INSTRUCTION, Part};
use crate::experiment::play::Play;
use crate::experiment::player::Player;
use crate::planner::{Ending, Event};
use crate::world::virtualhome::Household;

const NO_GOLD: &str = "the entry has no reference plan";

/// Which of an entry's instructions is played, counted from 0.
#[derive(Clone, Copy)]
struct Turn {
    at: usize,
    last: usize,
}

/// Gives the entry's instructions in order, up to the first that goes wrong.
pub(super) fn episode(entry: &Entry, play: &mut Play) -> Result<()> {
    let mut world = entry.household()?;
    play.restart_clock();
    let last = entry.earlier.len();
    for (at, earlier) in entry.earlier.iter().enumerate() {
        let note = format!("{EARLIER_INSTRUCTION}{}", earlier.task);
        play.record(Event::Noted { note });
        world = instruction(earlier, world, Turn { at, last }, play)?;
        if !play.episode.sr {
            play.episode.gcr = 0.0;
            play.episode.mistake = Some(format!("it failed at \"{}\"", earlier.task));
            return Ok(());
        }
    }
    if !entry.earlier.is_empty() {
        let note = format!("{LAST_INSTRUCTION}{}", entry.task);
        play.record(Event::Noted { note });
    }
    instruction(entry, world, Turn { at: last, last }, play)?;
    Ok(())
}

/// Plays and scores one instruction, and returns the house as it leaves it.
fn instruction(entry: &Entry, start: Household, turn: Turn, play: &mut Play) -> Result<Household> {
    let entry = &match entry.given_in(&start) {
        Ok(entry) => entry,
        Err(error) => {
            play.end(Err(error), |_| Score::default());
            play.episode.goals.clear();
            return Ok(start);
        }
    };
    let fresh = Stage::new(entry, start.clone(), play.arm.conditions.protocol);
    let mut stage = fresh.clone();
    if play.arm.restores() {
        stage.keep_snapshots();
    }
    let first_event = play.episode.events.len();
    let mut outcome = act(entry, &mut stage, turn, play);
    if stage.is_cut_off() {
        drop_steps_past(entry.limits.max_steps, &mut play.episode.events);
        outcome = Ok(Ending::CutOff);
    }
    let reply = reply(&play.episode.events[first_event..]);
    let (score, mistake) = match outcome {
        Ok(ending) => stage.judge(ending, &reply),
        Err(_) => Default::default(),
    };
    play.end(outcome, |_| score);
    let ending = play.episode.ending;
    play.record(Event::Ended { ending });

    let episode = &mut play.episode;
    episode.mistake = mistake;
    episode.goals = stage.verdicts();
    episode.reference = entry
        .gold()
        .map(|gold| reference(entry, &gold, &start, &stage.world));
    episode.diagnosis = Diagnosis::of(&episode.events[first_event..], score.sr, entry, &fresh)?;
    Ok(stage.world)
}

fn act(entry: &Entry, stage: &mut Stage, turn: Turn, play: &mut Play) -> Result<Ending> {
    match play.arm.player {
        Player::Gold => play_gold(entry, stage, play),
        Player::Given => match play.given_plan(turn.at, turn.last)? {
            Some(part) => play_given(part, entry, stage, play),
            None => play_gold(entry, stage, play),
        },
        _ => {
            play.task.name = entry.task.clone();
            play.task.description = entry.description.clone();
            if play.arm.conditions.show_goals {
                play.task.goals = Some(entry.goals(&mut stage.world));
            }
            if play.wants_gold_plan() {
                play.task.gold = Some(entry.gold().context(NO_GOLD)?.actions());
            }
            play.run(stage)
        }
    }
}

fn play_given(part: Part, entry: &Entry, stage: &mut Stage, play: &mut Play) -> Result<Ending> {
    let script = Script::parse(&part.script, &entry.start).context("its plan cannot be read")?;
    let ending = stage.run(&script, &mut |event| play.record(event));
    if ending != Ending::Finished {
        return Ok(ending);
    }
    for answer in part.answers {
        play.record(Event::Answered { answer });
    }
    Ok(part.ending.unwrap_or(ending))
}

fn play_gold(entry: &Entry, stage: &mut Stage, play: &mut Play) -> Result<Ending> {
    let gold = entry.gold().context(NO_GOLD)?;
    Ok(stage.run_gold(&gold, &mut |event| play.record(event)))
}

/// Cuts the record before the first step that the limit refused.
fn drop_steps_past(limit: Option<usize>, events: &mut Vec<Event>) {
    let mut steps = events
        .iter()
        .positions(|event| matches!(event, Event::Step { .. }));
    if let Some(refused) = limit.and_then(|limit| steps.nth(limit)) {
        events.truncate(refused);
    }
}

/// All that the planner answered.
fn reply(events: &[Event]) -> String {
    let mut answers = events.iter().filter_map(|event| match event {
        Event::Answered { answer } => Some(answer),
        _ => None,
    });
    answers.join(" ")
}

fn reference(entry: &Entry, gold: &Script, start: &Household, end: &Household) -> Reference {
    let mut stage = Stage::new(entry, start.clone(), Protocol::Default);
    stage.run(gold, &mut |_| {});
    let [made, wanted] =
        [end, &stage.world].map(|house| house.simulator().changes(start.simulator()));
    let side_effects = made.iter().filter(|fact| {
        !wanted
            .iter()
            .any(|other| other.either_hand() == fact.either_hand())
    });
    let mut named = HashSet::new();
    let actions = gold.actions();
    let objects = actions.iter().map(|action| {
        (
            action.args.len(),
            action.args.iter().filter(|x| named.insert(*x)).count(),
        )
    });
    Reference {
        objects: objects.collect(),
        side_effects: side_effects.count(),
    }
}
