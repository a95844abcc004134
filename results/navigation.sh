#!/usr/bin/env bash
# The Fisher subsample against exact products, on navigation. Stopping loses nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

train() { python scripts/train_rl.py -m env=nav2d seed=1,2,3 eval.tasks=400 eval.checkpoint=last resume=auto "$@"; }
runs=runs/results/nav2d

train algo=maml,l2f out=$runs/default
train algo=maml trpo.fisher_fraction=1 out=$runs/exact

python scripts/compare.py $runs/default $runs/exact out=$runs/all
cp $runs/all/returns.md results/navigation.md
