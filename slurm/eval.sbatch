#!/usr/bin/env bash
# One shard and one GPU for each task of a job array. All arguments after the folder go to `eval`:
#
#   sbatch --array=0-7 slurm/eval.sbatch runs/13b --experiment paper --model llama-2-13b-chat
#   tree-planner report runs/13b/shard-*
#
# The folder keeps the number of shards, so `sbatch --array=2,5 ...` plays those two again.
#SBATCH --job-name=tree-planner
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

refuse() {
    echo "$1" >&2
    exit 2
}

out=${1:?give the folder for the shards, and then the arguments of eval}
shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch --array=0-N}
if [[ ! -e $out/shards ]]; then
    if [[ -z ${SHARDS:-} ]] && ((SLURM_ARRAY_TASK_MAX + 1 != SLURM_ARRAY_TASK_COUNT)); then
        refuse "the array must be 0-N, or SHARDS must give the number of shards"
    fi
    shards=${SHARDS:-$SLURM_ARRAY_TASK_COUNT}
    for folder in "$out"/shard-*; do
        if [[ -d $folder ]] && ((${folder##*-} >= shards)); then
            refuse "$out holds more than $shards shards; give their number in SHARDS"
        fi
    done
    # The tasks start together, and each must find the whole file or none.
    mkdir -p "$out"
    echo "$shards" >"$out/.shards-$shard"
    mv "$out/.shards-$shard" "$out/shards"
fi
shards=$(<"$out/shards")
if ((${SHARDS:-$shards} != shards || SLURM_ARRAY_TASK_MAX >= shards)); then
    refuse "$out was started with $shards shards; keep that number or choose another folder"
fi

# Slurm requeues by itself after a node's failure, but not at the time limit. The task then plays what it lacks.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1
"${TREE_PLANNER:-tree-planner}" eval --threads "$SLURM_CPUS_PER_TASK" "${@:2}" \
    --out "$out/shard-$shard" --shard "$shard/$shards" &
# A trap ends `wait` early.
wait $! || wait $!
