#!/usr/bin/env bash
# Lends spare cores to a cluster. Another worker takes the job of one that is preempted.
#
#   OPKILN_QUEUE_SECRET_FILE=~/.opkiln-secret sbatch --ntasks 16 workers.sh valkeys://queue.example
#
#SBATCH --job-name=opkiln-workers
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --no-kill
set -euo pipefail

exec srun --no-kill --kill-on-bad-exit=0 \
  opkiln-worker --queue "${1:?give the URL of the queue}" --worker-memory 1536MiB
