#!/usr/bin/env bash
# One shard and one GPU for each task of a job array. All arguments after the folder go to `eval`:
#
#   sbatch --array=0-7 slurm/eval.sbatch runs/13b --experiment paper --model llama-2-13b-chat
#   tree-planner report runs/13b/shard-*
#
# To play some shards again, give their number too: SHARDS=8 sbatch --array=2,5 ...
#SBATCH --job-name=tree-planner
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

out=${1:?give the folder for the shards, and then the arguments of eval}
shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch --array=0-N}
if [[ -z ${SHARDS:-} ]] && ((SLURM_ARRAY_TASK_MAX + 1 != SLURM_ARRAY_TASK_COUNT)); then
    echo "the array must be 0-N, or SHARDS must give the number of shards" >&2
    exit 2
fi

# A task that is killed and requeued finds its finished episodes and plays the rest.
exec "${TREE_PLANNER:-tree-planner}" eval "${@:2}" --out "$out/shard-$shard" \
    --shard "$shard/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" --threads "$SLURM_CPUS_PER_TASK"
