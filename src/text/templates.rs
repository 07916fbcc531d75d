//! Jinja templates from users and from model files, with bounds on their time and memory.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, Value};
use rayon::{ThreadPool, ThreadPoolBuilder};

const MAX_KIB: usize = 128;
/// For one rendering. A unit pays for an instruction or for 64 bytes.
const FUEL: u64 = 1_000_000;
/// The library recurses with no limit of its own along a chain such as `1+1+1`, and into nested lists. This is deep
/// enough for whatever the size and the fuel allow, and takes memory only as it is used.
const STACK_MIB: usize = 256;

/// With the white space rules of transformers.
pub fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()?;
    environment.set_syntax(syntax);
    environment.set_fuel(Some(FUEL));
    // An error then shows the line and its variables, in a release build too.
    environment.set_debug(true);
    Ok(environment)
}

/// Compiles a template.
pub fn add(
    environment: &mut Environment<'static>,
    name: &'static str,
    source: String,
) -> Result<()> {
    ensure!(
        source.len() <= MAX_KIB << 10,
        "{name} is larger than the limit of {MAX_KIB} KiB for a template"
    );
    on_deep_stack(|| Ok(environment.add_template_owned(name, source)?))
}

pub fn render(environment: &Environment, name: &str, variables: Value) -> Result<String> {
    let explain = |error: Error| match error.kind() {
        ErrorKind::OutOfFuel => anyhow!(
            "{name} takes more than the limit of {FUEL} steps or {} MB; look for a runaway loop or a huge input",
            FUEL * 64 / 1_000_000
        ),
        // The long form shows the line and its variables.
        _ => anyhow!("{error:#}"),
    };
    on_deep_stack(|| {
        environment
            .get_template(name)?
            .render(variables)
            .map_err(explain)
    })
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    static THREAD: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().num_threads(1);
        builder.stack_size(STACK_MIB << 20).build().ok()
    });
    let thread = THREAD.as_ref();
    thread
        .context("not enough memory for the thread that renders templates")?
        .install(work)
}
