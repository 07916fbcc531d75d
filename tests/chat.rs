//! What a chat template must not change.

#[path = "support/tiny.rs"]
mod tiny;

use tree_planner::Kit;
use tree_planner::experiment::arm::{Arm, Conditions};
use tree_planner::experiment::equipment::{Equipment, Model};
use tree_planner::experiment::player::Player;
use tree_planner::experiment::suites;
use tree_planner::lm::{LanguageModel, Message, Options, Role, chat_template};
use tree_planner::planner::{Method, Settings};

fn kit(model: &str, template: &str) -> Kit {
    let options = Options {
        chat_template: Some(template.into()),
        ..Options::default()
    };
    Kit::load(model, &options).unwrap()
}

#[test]
fn a_control_token_in_a_choice_is_text() {
    let folder = tiny::tiny();
    for name in ["llama-2", "plain"] {
        let kit = kit(
            folder.path().to_str().unwrap(),
            &chat_template(name).unwrap(),
        );
        let score = |is_chat: bool, choice: &str| {
            let session = kit.engine.session();
            let question = Message {
                role: Role::User,
                content: "Go".into(),
            };
            let prompt = if is_chat {
                session.chat(&[question]).unwrap()
            } else {
                "Go".into()
            };
            (
                session.score(&prompt, &[choice.into()]).unwrap(),
                session.tokens(),
            )
        };
        assert_eq!(
            score(true, "read <|end|>"),
            score(true, "read <\u{200b}|end|>")
        );
        // A raw prompt's choices are taken as they are.
        assert_eq!(score(false, "<|end|>").1.billed, 3);
    }
}

/// The first writes the turns as they come. The others are made like Qwen3's, which marks the last reply, and like
/// Mistral's, which moves the system text to the last user turn.
const TEMPLATES: [&str; 3] = [
    "{% for m in messages %}[{{ m.content }}]{% endfor %}[",
    "{% for m in messages %}[{{ m.content }}]{% endfor %}[#",
    "{% for m in messages[1:] %}[{% if loop.last %}{{ messages[0].content }}]{% endif %}{{ m.content }}]{% endfor %}[",
];

#[test]
fn the_shared_opening_is_not_computed_wherever_the_template_puts_it() {
    let suite = suites::load("household-dev", None).unwrap();
    let settings = Settings {
        samples: 1,
        max_tokens: 1,
        ..Settings::default()
    };
    let arm = Arm {
        name: "tree".into(),
        player: Player::Planner(Method::Tree),
        conditions: Conditions {
            settings,
            ..Conditions::default()
        },
    };
    let computed = TEMPLATES.map(|template| {
        let kit = kit("random:tiny", template);
        assert_eq!(kit.engine.rewrites_turns(), template != TEMPLATES[0]);
        let equipment = Equipment {
            model: Some(Model::new(&kit, "tiny").unwrap()),
            plans: None,
            seed: 0,
            build: String::new(),
        };
        let episode = equipment.play(&arm, &*suite, 0, 0, &[]).unwrap();
        assert!(
            episode.tokens.billed > 2 * episode.tokens.computed,
            "{episode:?}"
        );
        episode.tokens.computed
    });
    // The templates' own marks are a few tokens.
    assert!(
        computed
            .iter()
            .all(|count| count.abs_diff(computed[0]) <= 4),
        "{computed:?}"
    );
}
