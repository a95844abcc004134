#!/usr/bin/env bash
# The navigation results. Stopping and starting again loses nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

train() { python scripts/train_rl.py -m env=nav2d seed=1,2,3 eval.tasks=400 resume=auto "$@"; }
runs=runs/results/nav2d

train algo=maml,l2f,fomaml,l2f_paper,l2f_static out=$runs/default
train algo=maml,l2f trpo.fisher_fraction=1 out=$runs/exact

python scripts/compare.py $runs/default out=$runs/methods
python scripts/compare.py $runs/default/*algo-{maml,l2f} out=$runs/headline
python scripts/compare.py $runs/default/*algo-{maml,l2f} $runs/exact out=$runs/fisher
cp $runs/methods/returns.md results/navigation.md
cp $runs/fisher/returns.md results/fisher.md
cp $runs/headline/adaptation.png results/navigation_returns.png
cp $runs/methods/learning.png results/navigation_learning.png
