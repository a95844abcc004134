# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  memory: 32
  associations: 12
  trials: 4
  rate: 5.0e-3
  sequence_length: 100
  entropy: 0.01
train:
  tasks: 50
  episodes: trial
  validate_every: 0
eval:
  steps: trial
advantage:
  discount: 0.99
  gae_lambda: 0.3
