# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  latent: 2
  kl_weight: 0.3
  prior_factor: true
  resample_every: 15
  context_steps: 100
  batch: 24
  rounds: 10
  rate: 2.0e-3
policy:
  hidden: [64, 64]
train:
  iterations: 100
  tasks: 20
  episodes: trial
eval:
  steps: trial
  episodes: 4
advantage:
  discount: 0.9
