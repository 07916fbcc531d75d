//! Jinja templates from users and from model files, with bounds on their time and memory.

use anyhow::{Context, Result, anyhow, ensure};
use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;

const MAX_KIB: usize = 128;
/// For one rendering. A unit pays for an instruction or for 64 bytes.
const FUEL: u64 = 1_000_000;
/// The compiler recurses once for each link of a chain such as `1+1+1`, with no limit of its own.
const STACK_PER_BYTE: usize = 4096;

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

/// Compiles a template, on a stack that is deep enough for any of its size.
pub fn add(
    environment: &mut Environment<'static>,
    name: &'static str,
    source: String,
) -> Result<()> {
    ensure!(
        source.len() <= MAX_KIB << 10,
        "{name} is larger than the limit of {MAX_KIB} KiB for a template"
    );
    let thread = std::thread::Builder::new().stack_size((2 << 20) + STACK_PER_BYTE * source.len());
    std::thread::scope(|scope| {
        let compiling = thread
            .spawn_scoped(scope, || environment.add_template_owned(name, source))
            .with_context(|| format!("not enough memory to compile {name}"))?;
        let compiled = compiling.join();
        Ok(compiled.map_err(|_| anyhow!("cannot compile {name}"))??)
    })
}

/// The long form of an error in rendering a template.
pub fn explain(name: &str, error: minijinja::Error) -> anyhow::Error {
    match error.kind() {
        minijinja::ErrorKind::OutOfFuel => anyhow!(
            "{name} takes more than the limit of {FUEL} steps or {} MB; look for a runaway loop or a huge input",
            FUEL * 64 / 1_000_000
        ),
        _ => anyhow!("{error:#}"),
    }
}
