# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md. An ant can fall.
algo:
  wait_out_episodes: true
  trials: 2
  rate: 1.0e-3
  epochs: 3
  minibatches: 16
train:
  tasks: 16
  validate_every: 25
  validation_tasks: 40
eval:
  episodes: 4
