//! `random:<shape>`: a model of a real shape with made-up weights, for timing a machine without a download.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::quantized::GgmlDType;
use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{AddedToken, Tokenizer};

use super::checkpoint::{Place, Stored};
use super::{Checkpoint, Config, Vocabulary};
use crate::text;

const PREFIX: &str = "random:";
const END: &str = "</s>";
/// Their words are the tokenizer's, so that prompts have about their usual length.
const TEXTS: [&str; 6] = [
    include_str!("../../../prompts/examples.txt"),
    include_str!("../../../prompts/opening.jinja"),
    include_str!("../../../prompts/programs.txt"),
    include_str!("../../../prompts/policies/transport.toml"),
    include_str!("../../../suites/classes.toml"),
    include_str!("../../../suites/household.toml"),
];

pub struct Random {
    name: String,
    pub config: Config,
    dtype: GgmlDType,
}

impl Random {
    /// The shape that a model's name asks for, if it is that of a random one.
    pub fn shape(model: &Path) -> Option<&str> {
        model.to_str()?.strip_prefix(PREFIX)
    }

    pub fn new(shape: &str) -> Result<Self> {
        let shapes: BTreeMap<String, serde_json::Value> =
            toml::from_str(include_str!("../../../models/shapes.toml"))?;
        let config = shapes.get(shape).with_context(|| {
            format!(
                "there is no shape \"{shape}\"; choose one of {}",
                shapes
                    .keys()
                    .map(|name| PREFIX.to_owned() + name)
                    .join(", ")
            )
        })?;
        let dtype = if config["dtype"] == "bfloat16" {
            GgmlDType::BF16
        } else {
            GgmlDType::F16
        };
        Ok(Self {
            name: format!("{PREFIX}{shape}"),
            config: Config::new(config.clone())?,
            dtype,
        })
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Config {
            hidden,
            intermediate,
            heads,
            vocabulary,
            ..
        } = self.config;
        let (query, kv) = (heads.query * heads.dim, heads.kv * heads.dim);
        let layer: [(&str, &[usize]); 9] = [
            ("input_layernorm", &[hidden]),
            ("self_attn.q_proj", &[query, hidden]),
            ("self_attn.k_proj", &[kv, hidden]),
            ("self_attn.v_proj", &[kv, hidden]),
            ("self_attn.o_proj", &[hidden, query]),
            ("post_attention_layernorm", &[hidden]),
            ("mlp.gate_proj", &[intermediate, hidden]),
            ("mlp.up_proj", &[intermediate, hidden]),
            ("mlp.down_proj", &[hidden, intermediate]),
        ];
        let ends: [(&str, &[usize]); 3] = [
            ("model.embed_tokens", &[vocabulary, hidden]),
            ("model.norm", &[hidden]),
            ("lm_head", &[vocabulary, hidden]),
        ];
        let layers = (0..self.config.windows.len()).cartesian_product(layer);
        let layers =
            layers.map(|(index, (name, shape))| (format!("model.layers.{index}.{name}"), shape));
        let tensors = layers
            .chain(ends.map(|(name, shape)| (name.into(), shape)))
            .filter(|(name, _)| !(self.config.tied && name == "lm_head"))
            .map(|(name, shape)| {
                let place = Place::Random(text::seed(&name));
                (
                    format!("{name}.weight"),
                    Stored {
                        place,
                        dtype: self.dtype,
                        shape: shape.into(),
                        interleaved: None,
                    },
                )
            });
        Checkpoint {
            place: (&self.name).into(),
            tensors: tensors.collect::<HashMap<_, _>>(),
        }
    }

    /// Every byte, and some whole words.
    pub fn vocabulary() -> Result<Vocabulary> {
        let words = TEXTS
            .iter()
            .flat_map(|text| text.split(|c: char| !c.is_ascii_alphabetic()))
            .filter(|word| !word.is_empty());
        let bytes = ByteLevel::alphabet().into_iter().sorted().map(String::from);
        let pieces = bytes
            .chain(words.flat_map(|word| [word.to_owned(), format!("Ġ{word}")]))
            .unique();
        let model = BPE::builder()
            .vocab_and_merges(pieces.zip(0..).collect::<Vocab>(), Vec::new())
            .ignore_merges(true)
            .build();
        let (mut tokenizer, level) = (
            Tokenizer::new(model.map_err(anyhow::Error::from_boxed)?),
            ByteLevel::new(false, true, true),
        );
        tokenizer
            .with_pre_tokenizer(Some(level))
            .with_decoder(Some(level));
        tokenizer
            .add_special_tokens([AddedToken::from(END, true)])
            .map_err(anyhow::Error::from_boxed)?;
        let ends = Vec::from_iter(tokenizer.token_to_id(END));
        Ok(Vocabulary {
            tokenizer,
            start: Vec::new(),
            ends,
            chat_template: None,
            bos_text: String::new(),
            eos_text: END.into(),
        })
    }
}

/// One row in f16 or bf16: random signs and fractions, at the size of trained weights, or of ones for a norm.
pub(super) fn fill(seed: u64, dtype: GgmlDType, is_norm: bool, row: &mut [u8]) {
    let (kept, exponent): (u16, u16) = match (dtype, is_norm) {
        (GgmlDType::BF16, false) => (0x807f, 0x3c00),
        (GgmlDType::BF16, true) => (0x007f, 0x3f80),
        (_, false) => (0x83ff, 0x2000),
        (_, true) => (0x03ff, 0x3c00),
    };
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(row);
    row.as_chunks_mut()
        .0
        .iter_mut()
        .for_each(|bits| *bits = (u16::from_le_bytes(*bits) & kept | exponent).to_le_bytes());
}
