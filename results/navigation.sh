#!/usr/bin/env bash
# The navigation results. Stopping and starting again loses nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

train() { python scripts/train_rl.py -m env=nav2d seed=1,2,3 eval.tasks=400 resume=auto "$@"; }
runs=runs/results/nav2d

train algo=maml,l2f out=$runs/default
train algo=maml trpo.fisher_fraction=1 out=$runs/exact

python scripts/compare.py $runs/default out=$runs/methods
python scripts/compare.py $runs/default $runs/exact out=$runs/all
cp $runs/all/returns.md results/navigation.md
cp $runs/methods/adaptation.png results/navigation_returns.png
cp $runs/all/learning.png results/navigation_learning.png
