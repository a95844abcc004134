# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  trials: 2
  decay_iterations: 400
  epochs: 3
  minibatches: 16
  belief_steps: 4
policy:
  hidden: [128, 128]
  initial_std: 0.5
train:
  iterations: 400
  tasks: 32
