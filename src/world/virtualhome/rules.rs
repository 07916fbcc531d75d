//! The action table. Prompts, the grammar, the parser, the executor and undoing all read it.

use heck::ToSnakeCase;

use super::{
    Ix, Relation, Simulator,
    State::{self, *},
    classes::Property::{self, *},
    effects::Effect,
    fault::Fault,
    simulator::Outcome,
};
use crate::world::{Action, Verb};
use Check::*;

pub(super) struct Rule {
    pub name: &'static str,
    arity: usize,
    hint: Option<&'static str>,
    /// Where it is not the name's words and then the object.
    english: Option<&'static str>,
    /// The first that fails ends the action.
    checks: &'static [Check],
    pub effect: Effect,
}

/// A condition on an action's first object. Texts are the reference simulator's, word for word.
pub(super) enum Check {
    Near,
    Held,
    FreeHand,
    NotShutIn,
    Faced,
    /// Under everyday rules, the second object is neither the first nor something on or in it.
    Apart,
    /// It has one of the properties or is of one of the classes.
    Affords(&'static [Property], &'static [&'static str], &'static str),
    Is(State, &'static str),
    IsNot(State, &'static str),
    Test(fn(&Simulator, Ix) -> Result<(), Fault>),
    /// The check is about the second object.
    Target(&'static Check),
    /// The check reports its failure, and the action goes ahead.
    Warn(&'static Check),
    /// VirtualHome does not make this check.
    Everyday(&'static Check),
}

const GRABBABLE: Check = Affords(&[Grabbable], &["water", "child"], "is not grabbable");
const OPENABLE: Check = Affords(&[CanOpen], &["desk", "window"], "can not be opened");
const SWITCH: Check = Affords(&[HasSwitch], &[], "does not have a switch");
const PLUG: Check = Affords(&[HasPlug], &[], "does not have a plug");
const CLOTHES: Check = Affords(&[Clothes], &[], "is not clothes");
const MOVABLE: Check = Affords(
    &[Movable],
    &["button", "chair", "curtain"],
    "is not movable",
);
const POURABLE: Check = Affords(&[Pourable, Drinkable], &[], "is not pourable or drinkable");
const RECIPIENT: Check = Affords(
    &[Recipient],
    &["hands_both", "sponge", "face"],
    "is not recipient",
);
const SITTABLE: Check = Affords(&[Sittable], &[], "is not sittable");
const LIEABLE: Check = Affords(&[Lieable], &[], "is not lieable");
const LOOKABLE: Check = Affords(&[Lookable], &[], "not lookable");
const EATABLE: Check = Affords(&[Eatable], &[], "is not eatable");
const CUTTABLE: Check = Affords(&[Cuttable], &[], "is not cuttable");
const NOT_CARRIED: Check = Everyday(&Test(not_carried));
const NOT_RUNNING: Check = IsNot(On, "is still on");
const STOPS: Check = Test(|house, x| {
    need(
        house.needs_power(x) || !house.is(x, On),
        Fault::Still(x, "is still on"),
    )
});
const RESTING: Check = Test(|house, _| need(house.seated(), Fault::NotResting));
#[rustfmt::skip]
const SQUEEZABLE: Check = Affords(&[Clothes], &[
    "check", "cleaning_solution", "dish_soap", "food_lemon", "food_peanut_butter", "paper", "rag", "shampoo", "soap",
    "sponge", "tooth_paste", "towel",
], "is not clothes");

#[rustfmt::skip]
static RULES: [Rule; 42] = [
    rule("Walk", 1, &[], Effect::Walk).says("walk to {}"),
    rule("Run", 1, &[], Effect::Walk).says("run to {}"),
    rule("Find", 1, &[], Effect::Find).hint("needed before using an object"),
    rule("Grab", 1, &[GRABBABLE, Near, NotShutIn, FreeHand, Everyday(&Test(liftable))], Effect::Grab).says("pick up {}"),
    rule("PutBack", 2, &[Held, Target(&Near), Apart], Effect::Put(Relation::On)).hint("put on a surface")
        .says("put {} on {}"),
    rule("PutIn", 2, &[Held, Target(&Near), Target(&Test(lets_in)), Apart], Effect::Put(Relation::Inside))
        .hint("put in an open container").says("put {} in {}"),
    rule("PutObjBack", 1, &[], Effect::Return).hint("return to where it was").says("put back {}"),
    rule("Drop", 1, &[Held], Effect::Drop),
    rule("Release", 1, &[Held], Effect::Drop),
    rule("Pour", 2, &[POURABLE, Target(&RECIPIENT), Held, Target(&Near), Apart], Effect::Pour)
        .hint("liquid, then vessel").says("pour {} into {}"),
    rule("PutOn", 1, &[Held, CLOTHES], Effect::Wear).hint("wear"),
    rule("PutOff", 1, &[Test(worn), CLOTHES], Effect::TakeOff).hint("stop wearing").says("take off {}"),
    rule("Open", 1, &[OPENABLE, Near, FreeHand, Is(Closed, "is not closed"), NOT_RUNNING], Effect::Set(Open)),
    rule("Close", 1, &[OPENABLE, Near, Is(Open, "is not open")], Effect::Set(Closed)),
    rule("SwitchOn", 1, &[SWITCH, Near, Is(Off, "is not off"), IsNot(PluggedOut, "is unplugged")], Effect::Set(On)),
    rule("SwitchOff", 1, &[SWITCH, Near, Is(On, "is not on")], Effect::Set(Off)),
    rule("PlugIn", 1, &[PLUG, Near, FreeHand, Is(PluggedOut, "is not plugged_out")], Effect::Set(PluggedIn)),
    rule("PlugOut", 1, &[PLUG, Near, FreeHand, Is(PluggedIn, "is not plugged_in"), Warn(&STOPS)],
        Effect::Set(PluggedOut)).says("unplug {}"),
    rule("Sit", 1, &[Near, Test(not_sitting), SITTABLE, Test(room_to_sit), NOT_CARRIED], Effect::Rest(Sitting)).says("sit on {}"),
    rule("Lie", 1, &[Near, Test(not_lying), LIEABLE, Test(room_to_lie), NOT_CARRIED], Effect::Rest(Lying)).says("lie on {}"),
    rule("StandUp", 0, &[Test(|house, _| need(house.seated(), Fault::Standing))], Effect::Stand),
    rule("Sleep", 0, &[RESTING], Effect::None),
    rule("WakeUp", 0, &[RESTING], Effect::None),
    rule("TurnTo", 1, &[], Effect::Turn),
    rule("LookAt", 1, &[Faced], Effect::None),
    rule("PointAt", 1, &[Faced], Effect::None),
    rule("Watch", 1, &[LOOKABLE, Test(same_room), Faced, Test(faced_from_seat), Warn(&NotShutIn)], Effect::None),
    rule("Wash", 1, &[Near], Effect::Set(Clean)),
    rule("Rinse", 1, &[Near], Effect::Set(Clean)),
    rule("Scrub", 1, &[Near], Effect::Set(Clean)),
    rule("Wipe", 1, &[Near, Test(holds_anything)], Effect::Set(Clean)),
    rule("Touch", 1, &[Near, NotShutIn], Effect::None),
    rule("Push", 1, &[Near, NotShutIn, FreeHand], Effect::None),
    rule("Pull", 1, &[MOVABLE, Near, NotShutIn, FreeHand], Effect::None),
    rule("Move", 1, &[MOVABLE, Near, NotShutIn, FreeHand], Effect::None),
    rule("Drink", 1, &[Affords(&[Drinkable, Recipient], &[], "is not drinkable or not recipient"), Held], Effect::None),
    rule("Read", 1, &[Affords(&[Readable], &[], "is not readable"), Held], Effect::None),
    rule("Type", 1, &[Near, Affords(&[HasSwitch], &["keyboard"], "does not have switch")], Effect::None).says("type on {}"),
    rule("Greet", 1, &[Affords(&[Person], &[], "is not person")], Effect::None),
    rule("Squeeze", 1, &[FreeHand, Near, SQUEEZABLE], Effect::None),
    rule("Cut", 1, &[FreeHand, Near, EATABLE, CUTTABLE, Test(holds_knife)], Effect::None),
    rule("Eat", 1, &[Near, Test(offers_food)], Effect::None),
];

/// Verbs that upstream scripts may hold, but that no planner is offered.
static SCRIPT_ONLY: [Rule; 3] = [
    rule("LookAt_medium", 1, &[Faced], Effect::None),
    rule(
        "LookAt_short",
        1,
        &[Test(|_, _| Err(Fault::Unsupported))],
        Effect::None,
    ),
    rule(
        "LookAt_long",
        1,
        &[Test(|_, _| Err(Fault::Unsupported))],
        Effect::None,
    ),
];

/// The verbs of a household.
pub fn verbs() -> Vec<Verb> {
    RULES.iter().map(Rule::verb).collect()
}

pub(super) fn script_verbs() -> Vec<Verb> {
    RULES.iter().chain(&SCRIPT_ONLY).map(Rule::verb).collect()
}

const fn rule(name: &'static str, arity: usize, checks: &'static [Check], effect: Effect) -> Rule {
    Rule {
        name,
        arity,
        hint: None,
        english: None,
        checks,
        effect,
    }
}

impl Rule {
    pub fn of(action: &Action) -> Result<&'static Self, Fault> {
        let mut rules = RULES.iter().chain(&SCRIPT_ONLY);
        rules
            .find(|rule| rule.name == action.verb && rule.arity == action.args.len())
            .ok_or(Fault::Unsupported)
    }

    pub fn named(verb: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.name == verb)
    }

    /// The first verb that has an effect, if any has.
    pub fn causing(effect: Effect) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.effect == effect)
    }

    pub fn check(&self, house: &Simulator, x: Ix, target: Ix) -> Outcome {
        let mut complaint = None;
        for check in self.checks {
            match check {
                Warn(_) => complaint = check.run(house, x, target).err(),
                _ => check.run(house, x, target)?,
            }
        }
        Ok(complaint)
    }

    /// Whether the verb's first object may be of this kind, whatever the state of the house.
    pub fn suits(&self, house: &Simulator, x: Ix) -> bool {
        self.checks
            .iter()
            .all(|check| !matches!(check, Affords(..)) || check.run(house, x, x).is_ok())
    }

    /// Whether the verb's second object may be `x`. Things can be put in a door, but nobody means that.
    pub fn takes_second(&self, house: &Simulator, x: Ix) -> bool {
        let suits =
            |check: &Check| !matches!(check, Target(Affords(..))) || check.run(house, x, x).is_ok();
        match self.effect {
            _ if house.things[x].is_room => false,
            Effect::Put(Relation::Inside) => {
                house.things[x].takes_in && !["door", "window", "curtain"].contains(&house.class(x))
            }
            _ => self.checks.iter().all(suits),
        }
    }

    /// A fault of `x` itself, which no other step would mend.
    pub fn rules_out(&self, house: &Simulator, x: Ix) -> Option<Fault> {
        let own = self
            .checks
            .iter()
            .filter(|check| !matches!(check, Target(_) | Warn(_)));
        own.filter_map(|check| check.run(house, x, x).err())
            .find(|fault| matches!(fault, Fault::Is(..) | Fault::Crowded(_) | Fault::NotWorn(_)))
    }

    const fn hint(self, hint: &'static str) -> Self {
        Self {
            hint: Some(hint),
            ..self
        }
    }

    const fn says(self, english: &'static str) -> Self {
        Self {
            english: Some(english),
            ..self
        }
    }

    fn verb(&self) -> Verb {
        let plain = || self.name.to_snake_case().replace('_', " ") + &" {}".repeat(self.arity);
        let english = self.english.map_or_else(plain, String::from);
        Verb {
            name: self.name.into(),
            arity: self.arity,
            hint: self.hint.map(String::from),
            english,
        }
    }
}

impl Check {
    fn run(&self, house: &Simulator, x: Ix, target: Ix) -> Result<(), Fault> {
        match *self {
            Near => within_reach(house, x),
            Apart => need(
                !house.is_everyday || !house.load(x).contains(&target),
                Fault::Still(x, "cannot go on or in itself"),
            ),
            Held => need(house.holds(x), Fault::NotHeld(x)),
            FreeHand => house.free_hand().map(drop),
            NotShutIn => need(!house.shut_in(x), Fault::ShutIn(x)),
            Faced => need(house.faces(x), Fault::NotFaced(x)),
            Affords(properties, classes, text) => {
                let has = properties.iter().any(|&property| house.has(x, property));
                need(has || classes.contains(&house.class(x)), Fault::Is(x, text))
            }
            Is(state, text) => need(house.is(x, state), Fault::Is(x, text)),
            IsNot(state, text) => need(!house.is(x, state), Fault::Still(x, text)),
            Test(test) => test(house, x),
            Target(check) => check.run(house, target, x),
            Everyday(_) if !house.is_everyday => Ok(()),
            Warn(check) | Everyday(check) => check.run(house, x, target),
        }
    }
}

pub(super) fn need(condition: bool, fault: Fault) -> Result<(), Fault> {
    if condition { Ok(()) } else { Err(fault) }
}

/// VirtualHome lets most verbs reach through a closed lid.
fn within_reach(house: &Simulator, x: Ix) -> Result<(), Fault> {
    need(house.near(x), Fault::Far(x))?;
    let is_shut_away = house.is_everyday && house.shut_in(x) && house.portable(x);
    need(!is_shut_away, Fault::ShutIn(x))
}

fn liftable(house: &Simulator, x: Ix) -> Result<(), Fault> {
    need(!house.holds(x), Fault::Still(x, "is already held"))?;
    need(house.seat != Some(x), Fault::Seated)
}

fn not_carried(house: &Simulator, x: Ix) -> Result<(), Fault> {
    let is_carried = house.load(house.me).contains(&x);
    need(!is_carried, Fault::Still(x, "is being carried"))
}

fn lets_in(house: &Simulator, x: Ix) -> Result<(), Fault> {
    need(house.things[x].takes_in, Fault::Is(x, "is not a container"))?;
    need(
        !house.has(x, CanOpen) || house.is(x, Open),
        Fault::NotOpen(x),
    )
}

fn worn(house: &Simulator, x: Ix) -> Result<(), Fault> {
    need(
        house.edges.has(x, Relation::On, house.me),
        Fault::NotWorn(x),
    )
}

fn not_sitting(house: &Simulator, _: Ix) -> Result<(), Fault> {
    need(!house.is(house.me, Sitting), Fault::Already(Sitting))
}

fn not_lying(house: &Simulator, _: Ix) -> Result<(), Fault> {
    need(!house.is(house.me, Lying), Fault::Already(Lying))
}

fn room_to_sit(house: &Simulator, x: Ix) -> Result<(), Fault> {
    let limit = match house.class(x) {
        "couch" | "sofa" | "bed" => 4,
        "loveseat" | "pianobench" | "bench" => 2,
        _ => 1,
    };
    carries_fewer(house, x, limit)
}

fn room_to_lie(house: &Simulator, x: Ix) -> Result<(), Fault> {
    let limit = match house.class(x) {
        "bed" => 3,
        "couch" | "sofa" | "loveseat" | "bathtub" => 2,
        _ => 1,
    };
    carries_fewer(house, x, limit)
}

fn carries_fewer(house: &Simulator, x: Ix, limit: usize) -> Result<(), Fault> {
    let on_it = house.edges.sources(Relation::On, x).iter();
    let in_the_way = on_it.filter(|&y| y != house.me || !house.is_everyday);
    need(in_the_way.count() < limit, Fault::Crowded(x))
}

fn same_room(house: &Simulator, x: Ix) -> Result<(), Fault> {
    let (here, there) = (house.room(house.me)?, house.room(x)?);
    need(here == there, Fault::OtherRoom { here, there })
}

fn faced_from_seat(house: &Simulator, x: Ix) -> Result<(), Fault> {
    let faced = house.class(x) == "computer" || house.edges.has(house.me, Relation::Facing, x);
    need(faced || !house.seated(), Fault::NotFacedFromSeat(x))
}

fn holds_anything(house: &Simulator, _: Ix) -> Result<(), Fault> {
    need(house.held().next().is_some(), Fault::HandsEmpty)
}

fn holds_knife(house: &Simulator, _: Ix) -> Result<(), Fault> {
    need(
        house.held().any(|held| house.class(held).contains("knife")),
        Fault::NoKnife,
    )
}

fn offers_food(house: &Simulator, x: Ix) -> Result<(), Fault> {
    let on_it = house.edges.sources(Relation::On, x);
    if on_it.is_empty() {
        return EATABLE.run(house, x, x);
    }
    need(
        on_it.iter().chain([x]).any(|y| house.has(y, Eatable)),
        Fault::NoFoodOn(x),
    )
}
