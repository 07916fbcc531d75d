//! The methods that Tree-Planner is compared with.

use tree_planner::planner::{Ending, Event, Method, Settings};

use super::{Played, play, script};

fn step_by_step(method: Method, settings: &Settings, steps: &str) -> Played {
    play(
        method,
        settings,
        script(steps)
            .lines()
            .map(|line| vec![line.into()])
            .collect(),
    )
}

#[test]
fn iterative_planning_stops_at_the_end_at_a_failure_or_at_the_limit() {
    let settings = Settings {
        max_steps: 2,
        ..Settings::default()
    };
    let play = |steps| step_by_step(Method::Iterative, &settings, steps);
    let played = play("Walk cup; Grab cup; End");
    assert_eq!(played.outcome(), (Ending::Finished, "Walk cup; Grab cup"));
    assert!(
        played.prompts[2].contains("holding the cup")
            && played.prompts[2].ends_with("[Grab] <cup> (1)\n")
    );
    assert!(played.prompts[1].contains("Within reach: ") && !played.prompts[1].contains("milk is"));
    assert_eq!(
        play("Grab cup").outcome(),
        (Ending::OutOfCorrections, "!Grab cup")
    );
    assert_eq!(
        play("Walk cup; Walk bed; Walk cup").outcome(),
        (Ending::CutOff, "Walk cup; Walk bed")
    );
}

#[test]
fn local_replanning_asks_for_the_failed_step_again() {
    let steps = "Walk cup; Sit cup; Dance; Grab cup; End";
    let played = step_by_step(Method::LocalReplan, &Settings::default(), steps);
    assert_eq!(
        played.outcome(),
        (Ending::Finished, "Walk cup; !Sit cup; Grab cup")
    );
    assert!(
        played.prompts[3].contains("not sittable. [Dance] failed")
            && !played.prompts[4].contains("failed")
    );
    let once = Settings {
        max_corrections: 1,
        ..Settings::default()
    };
    assert_eq!(
        step_by_step(Method::LocalReplan, &once, steps).ending,
        Ending::OutOfCorrections
    );
}

#[test]
fn global_replanning_undoes_all_and_shows_the_failed_plan() {
    let steps = "Walk fridge; Open fridge; Sit fridge; Walk bed; End";
    let played = step_by_step(Method::GlobalReplan, &Settings::default(), steps);
    let story = "Walk fridge; Open fridge; !Sit fridge; ~Close fridge; ~Walk kitchen; Walk bed";
    assert_eq!(played.outcome(), (Ending::Finished, story));
    assert!(
        played.prompts[3]
            .contains("[Open] <fridge> (1)\n[Sit] <fridge> (1)\nThe last step failed: The fridge")
    );
}

#[test]
fn zero_shot_translates_every_step_before_it_takes_one() {
    let play = |lines: &[&str]| {
        play(
            Method::ZeroShot,
            &Settings::default(),
            lines.iter().map(|&line| vec![line.into()]).collect(),
        )
    };
    let played = play(&[
        " Walking towards the cupful.",
        " pick up cups",
        " put the cup on the tabletop",
        " Done.",
    ]);
    assert_eq!(
        played.outcome(),
        (
            Ending::OutOfCorrections,
            "Walk cup; Grab cup; !PutBack cup table"
        )
    );
    assert!(
        played.prompts[1].ends_with("Step 1: walk to the cup\nStep 2:")
            && !played.prompts[1].contains("fridge")
    );
    assert!(matches!(
        played.events[3..],
        [Event::Asked { .. }, Event::Step { .. }, ..]
    ));
    assert_eq!(
        play(&[" walk to the lamp", " zzz qqq"]).outcome(),
        (Ending::Finished, "Walk lamp")
    );
    assert_eq!(play(&[""]).ending, Ending::OutOfPlans);
}

#[test]
fn a_program_recovers_only_where_an_assertion_fails_and_is_never_run_as_code() {
    let program = "
        # get the milk
        walk('fridge')
        assert is_open('fridge') or open('fridge')
        assert is_open('fridge') or open('fridge')
        __import__('os').system('exit')
        assert exit('fridge') or close('fridge')
        find(\"milky\")
        assert holding('milk') or grab('milk')
        assert near('bed') or walk('bed')
        put_back('milk', 'bed')
    ";
    let played = play(
        Method::Progprompt,
        &Settings::default(),
        vec![vec![program.into()]],
    );
    let story = "Walk fridge; Open fridge; Find milk; Grab milk; Walk bed; PutBack milk bed";
    assert_eq!(played.outcome(), (Ending::Finished, story));
    assert_eq!(
        played
            .events
            .iter()
            .filter(|event| matches!(event, Event::Noted { .. }))
            .count(),
        3
    );
    assert!(played.prompts[0].ends_with("def tidy_up():\n"));
}
