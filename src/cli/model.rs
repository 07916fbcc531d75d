//! The arguments of every command that loads a model.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use tree_planner::lm::{Device, Engine, Kernel, Options, Source, chat_template, presets};

use super::{log, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// A preset (`models` lists them), a hub id, a folder, a GGUF file, or random:<shape> for timing
    #[arg(long, default_value = presets()[0].name.as_str())]
    pub model: String,
    /// int8 rounds the weights as they load: faster and smaller, but less exact [default: none, but int8 for `plan` with the default model on a CPU]
    #[arg(long, value_name = "TYPE")]
    pub quantize: Option<Quantize>,
    /// In place of the model's own: plain, llama-2 or a Jinja file
    #[arg(long, value_name = "TEMPLATE")]
    chat_template: Option<String>,
    #[command(flatten)]
    pub device: DeviceArgs,
    /// The KV cache's budget in MiB; past it, the least recently used tokens are evicted [default: 4096, or most of a GPU's free memory]
    #[arg(long, value_name = "MIB", value_parser = values::count(1 << 24))]
    kv_cache_mb: Option<usize>,
    /// The seed of all random choices
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantize {
    None,
    Int8,
}

impl FromStr for Quantize {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "none" => Ok(Self::None),
            "int8" => Ok(Self::Int8),
            _ => bail!("quantize is int8 or none, not \"{text}\""),
        }
    }
}

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// auto, cpu or cuda[:N]
    #[arg(long, default_value = "auto")]
    pub device: Device,
    /// CPU threads [default: all cores]
    #[arg(long, value_parser = values::threads(), overrides_with = "threads")]
    pub threads: Option<NonZeroUsize>,
    /// [default: the fastest that the device has]
    #[arg(long, env = "TREE_PLANNER_KERNEL")]
    pub kernel: Option<Kernel>,
}

impl ModelArgs {
    /// Rounds the default model to int8 on a CPU, where somebody waits for it, unless --quantize was given.
    pub fn prefer_speed(&mut self) -> Result<()> {
        let is_default = self.model.eq_ignore_ascii_case(&presets()[0].name);
        if is_default && self.device.device.gpu(self.device.kernel)?.is_none() {
            self.quantize.get_or_insert(Quantize::Int8);
        }
        Ok(())
    }

    pub fn load(&self) -> Result<Engine> {
        let options = Options {
            device: self.device.device,
            threads: self.device.threads,
            kernel: self.device.kernel,
            kv_cache_bytes: self.kv_cache_mb.map(|mib| mib << 20),
            int8: self.quantize == Some(Quantize::Int8),
            memo: true,
            chat_template: self
                .chat_template
                .as_deref()
                .map(chat_template)
                .transpose()?,
        };
        let path = fetch(&Source::parse(&self.model)?)?;
        let start = Instant::now();
        let engine = Engine::load(&path, &options)?;
        let seconds = start.elapsed().as_secs_f64();
        let rounded = if engine.is_int8() { " as int8" } else { "" };
        log(format_args!(
            "Loaded {}{rounded} in {seconds:.1} s ({}, {} kernels, threads: {})",
            self.model,
            engine.device(),
            engine.kernel(),
            engine.threads()
        ));
        if engine.is_random() {
            log("The weights are random: only the times mean anything.");
        }
        Ok(engine)
    }

    /// For the commands that write chats.
    pub fn load_for_planning(&self) -> Result<Engine> {
        let engine = self.load()?;
        if engine.chat_template().is_none() {
            log(
                "The model has no chat template, so prompts are plain text. For a chat model, give --chat-template.",
            );
        }
        Ok(engine)
    }
}

/// A model's folder, downloaded with a progress bar if need be.
pub fn fetch(source: &Source) -> Result<PathBuf> {
    if let Some(folder) = source.local() {
        return Ok(folder);
    }
    log(format_args!("Fetching {source}"));
    let style = ProgressStyle::with_template(
        "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}, {eta} left",
    )?;
    let bar = ProgressBar::no_length().with_style(style);
    let shown = bar.clone();
    let folder = source.fetch(Arc::new(move |file, done, size| {
        shown.set_length(size);
        shown.set_position(done);
        if shown.message() != file {
            shown.set_message(file.to_owned());
        }
    }));
    bar.finish_and_clear();
    folder
}
