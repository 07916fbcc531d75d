//! What the arms of a run share, and the settings that their results depend on.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::arm::Arm;
use super::given::Plans;
use super::player::Player;
use super::suite::Suite;
use crate::lm::Bert;
use crate::{Kit, text};

/// Each part is needed only by the players that use it.
pub struct Equipment<'a> {
    pub model: Option<Model<'a>>,
    pub plans: Option<&'a Plans>,
    pub seed: u64,
    /// See [`Episode::build`](super::episode::Episode::build).
    pub build: String,
}

pub struct Model<'a> {
    pub(super) kit: &'a Kit,
    /// As the user gave it, for the record.
    pub(super) name: &'a str,
    digest: String,
    embedder_digest: Option<String>,
}

impl<'a> Model<'a> {
    /// Hashes the models' files.
    pub fn new(kit: &'a Kit, name: &'a str) -> Result<Self> {
        let embedder_digest = kit.embedder.as_ref().map(Bert::digest).transpose()?;
        Ok(Self {
            kit,
            name,
            digest: kit.engine.digest()?,
            embedder_digest,
        })
    }
}

impl Equipment<'_> {
    pub(super) fn model(&self) -> Result<&Model<'_>> {
        self.model.as_ref().context("this method needs a model")
    }

    pub(super) fn plans(&self) -> Result<&Plans> {
        self.plans
            .context("the method `given` needs the plans to score; name their file with --plans")
    }

    /// All that decides an arm's results, but for the archive.
    pub(super) fn settings(&self, arm: &Arm, suite: &dyn Suite) -> Result<Map<String, Value>> {
        let catalog = suite.catalog();
        let has_menu = catalog.capabilities.menu;
        let mut settings = arm.settings(has_menu)?;
        settings.extend(suite.settings(&arm.conditions)?);
        let mut set = |name: &str, value: Value| settings.insert(name.into(), value);
        set("suite", catalog.digest.as_str().into());
        match arm.player {
            Player::Given => {
                // The same file scores differently in a version that reads it by other rules.
                set("plan_reader", 2.into());
                set("plans", self.plans()?.digest().into())
            }
            Player::Gold | Player::ActionTable => None,
            _ => set("seed", self.seed.into()),
        };
        if arm.player.has_model() {
            let Model {
                kit: Kit {
                    engine, prompts, ..
                },
                digest,
                embedder_digest,
                ..
            } = self.model()?;
            set("model", digest.as_str().into());
            set("kernel", engine.kernel().to_string().into());
            if engine.is_random() {
                set("random_weights", true.into());
            }
            set("quantize", engine.is_int8().then_some("int8").into());
            set(
                "chat_template",
                engine.chat_template().map(text::sha256).into(),
            );
            // Older runs charged such a template's opening to every episode, and must not be mixed with these.
            if engine.rewrites_turns() {
                set("computed_leaves_out_the_opening", true.into());
            }
            if let Some(method) = arm.player.method(has_menu) {
                let planning = &arm.conditions.settings;
                if let Some(digest) = embedder_digest.as_ref().filter(|_| method.embeds(planning)) {
                    set("embedder", digest.as_str().into());
                }
                for file in method.files(planning) {
                    if let Some(digest) = prompts.digest(file) {
                        set(file, digest.as_str().into());
                    }
                }
            }
        }
        Ok(settings)
    }
}
