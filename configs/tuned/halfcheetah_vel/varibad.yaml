# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  trials: 4
  decay_iterations: 300
  epochs: 3
  minibatches: 16
  belief_steps: 4
policy:
  hidden: [128, 128]
  initial_std: 0.5
train:
  iterations: 300
  tasks: 16
  validate_every: 50
eval:
  episodes: 4
