# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  trials: 4
  rate: 3.0e-3
  decay_iterations: 400
  epochs: 3
  minibatches: 12
  entropy: 0.03
  rewards_by_place: true
  belief_steps: 4
  buffer_megabytes: 50
train:
  iterations: 300
  tasks: 16
  episodes: trial
eval:
  steps: trial
  episodes: 4
advantage:
  discount: 0.99
  gae_lambda: 0.95
