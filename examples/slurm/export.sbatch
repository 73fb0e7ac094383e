#!/bin/sh
# Exports one model for each task of a job array, each under its own supervisor.
# Submit it from the project's directory:
#
#   sbatch --array=1-2 export.sbatch plate.kcad.ts flange.kcad.ts
#
# When the job has ended:
#
#   ksupervise audit report --job JOBID -o report.html
#   ksupervise audit verify --complete LOG-DIRECTORY
#
#SBATCH --job-name=export
#SBATCH --time=10
#SBATCH --output=export-%A_%a.out
set -eu

shift $((SLURM_ARRAY_TASK_ID - 1))
model=$1

# ksupervise goes inside srun, which needs the network to reach Slurm.
exec srun ksupervise --workspace "$PWD" --fail-on-refusal \
	kernelcad export step "$model" -o "out/$(basename "$model" .kcad.ts).step"
