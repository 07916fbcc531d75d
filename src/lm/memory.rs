//! How much of the host's memory this process may take.

use anyhow::{Context, Result};
use rlimit::Resource;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The bytes for a model that has `needed` so many, and for its KV cache.
pub fn available(needed: usize) -> Result<usize> {
    let mut system = System::new()?;
    system.refresh_memory();
    let pid = sysinfo::get_current_pid()
        .ok()
        .context("cannot find this process")?;
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    let process = system.process(pid);

    // A container's limit is at the root of its cgroups, and a Slurm job's at the job's own.
    let cgroups = [
        system.cgroup_limits(),
        process.and_then(|own| own.cgroup_limits()),
    ];
    // The page cache counts as used there, but gives way.
    let cgroups = cgroups.into_iter().flatten();
    let physical = cgroups
        .map(|limits| limits.total_memory.saturating_sub(limits.rss))
        .fold(system.available_memory(), u64::min);

    // `ulimit -v` and `-d` count the whole cache from the start, and the stacks and heaps of threads that are yet to
    // come, so the cache gets only half of what the model leaves.
    let mapped = process.map_or(0, |own| own.virtual_memory());
    let resident = process.map_or(0, |own| own.memory());
    let addresses = Resource::AS.get_soft()?.saturating_sub(mapped);
    let data = Resource::DATA.get_soft()?.saturating_sub(resident);
    let room = addresses.min(data);
    let spare = room.saturating_sub(needed as u64);
    Ok(physical.min(room - spare / 2) as usize)
}
