//! The job script, under the variables that Slurm sets.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::{episodes, json, workplace};

/// One of the tasks of an array.
fn task(folder: &Path, id: usize, array: &[usize]) -> Command {
    let mut bash = Command::new("bash");
    bash.current_dir(folder)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/slurm/eval.sbatch"))
        .args("runs --suite chores.toml --method gold --repeats 3 --threads 1".split(' '))
        .env("TREE_PLANNER", env!("CARGO_BIN_EXE_tree-planner"))
        .env("SLURM_CPUS_PER_TASK", "2")
        .env("SLURM_JOB_ID", "77")
        .env("SLURM_ARRAY_TASK_ID", id.to_string())
        .env("SLURM_ARRAY_TASK_COUNT", array.len().to_string())
        .env("SLURM_ARRAY_TASK_MAX", array[array.len() - 1].to_string());
    bash
}

#[test]
fn a_replayed_array_keeps_its_shards() {
    let place = workplace();
    let folder = place.path();
    let code = |id, array: &[usize]| task(folder, id, array).output().unwrap().status.code();
    for id in 0..3 {
        assert_eq!(code(id, &[0, 1, 2]), Some(0));
    }
    fs::remove_dir_all(folder.join("runs/shard-0")).unwrap();
    assert_eq!(
        [code(0, &[0]), code(1, &[0, 1]), code(2, &[2])],
        [Some(0); 3]
    );
    assert_eq!(episodes(&folder.join("runs/shard-0/gold")).len(), 2);
    let row = &json(folder, "report runs/shard-0 runs/shard-1 runs/shard-2")["rows"][0];
    assert_eq!([&row["episodes"], &row["missing"]], [6, 0]);
    assert_eq!(code(0, &[0, 1, 2, 3]), Some(2));
    // An older folder has no record of the number.
    fs::remove_file(folder.join("runs/shards")).unwrap();
    assert_eq!(code(0, &[0]), Some(2));
}

#[test]
fn a_task_is_requeued_before_its_time_is_up_and_ends_as_eval_does() {
    let place = tempfile::tempdir().unwrap();
    let folder = place.path();
    for (name, script) in [
        (
            "eval",
            "sleep 0.2; kill -s USR1 $PPID; until [ -e requeued ]; do sleep 0.05; done; exit 5",
        ),
        ("scontrol", "echo \"$@\"; touch requeued"),
    ] {
        fs::write(folder.join(name), format!("#!/bin/sh\n{script}")).unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut task = task(folder, 0, &[0]);
    let output = task
        .env("TREE_PLANNER", "./eval")
        .env("PATH", path)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "requeue 77\n");
    assert_eq!(output.status.code(), Some(5));
}
