use anyhow::Result;
use serde_json::json;
use tree_planner::lm::{Kernel, Ops, Source, cache_folder, check};

use super::Output;
use super::model::DeviceArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceArgs,
    /// The seed of the checks' random input
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<()> {
    let ops = Ops::on(args.device.device, args.device.kernel)?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(args.device.threads.map_or(0, usize::from))
        .build()?;
    let checks = pool.install(|| check(ops, args.seed))?;
    let (kernel, threads, cache) = (
        ops.kernel().to_string(),
        pool.current_num_threads(),
        cache_folder(),
    );
    let available: Vec<_> = Kernel::available().iter().map(Kernel::to_string).collect();
    let models: Vec<_> = Source::cached().iter().map(Source::to_string).collect();

    let mut lines = vec![format!(
        "device   {}, threads: {threads}",
        ops.device_name()
    )];
    lines.push(format!(
        "kernels  {kernel} (this CPU runs {})",
        available.join(", ")
    ));
    lines.extend(checks.iter().map(|check| {
        format!(
            "         {}: {} (error {:.1e})",
            check.operation,
            if check.ok { "ok" } else { "WRONG" },
            check.error
        )
    }));
    lines.push(format!("cache    {}", cache.display()));
    lines.extend(models.iter().map(|model| format!("         {model}")));
    args.output.print(
        json!({
            "device": ops.device_name(), "threads": threads, "kernel": kernel, "available_kernels": available, "checks": checks,
            "cache": cache.to_string_lossy(), "models": models,
        }),
        lines.join("\n"),
    )?;
    ops.trust(&checks)
}
