# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  trials: 8
  latent: 8
  rewards_by_place: true
  rate: 3.0e-3
  decay_iterations: 900
  epochs: 3
  entropy: 0.04
  sequence_length: 15
  belief_steps: 4
  buffer_megabytes: 50
train:
  iterations: 900
  tasks: 21
  episodes: trial
  validate_every: 50
eval:
  steps: trial
advantage:
  discount: 0.96
