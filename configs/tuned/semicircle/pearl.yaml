# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  latent: 2
  kl_weight: 0.2
  prior_factor: true
  resample_every: 15
  context_steps: 100
  rounds: 3
  updates: 160
  update_tasks: 24
  batch: 16
  target_entropy: 0
  rate: 3.0e-3
  decay_iterations: 240
  target_rate: 0.03
  buffer_megabytes: 20
policy:
  hidden: [64, 64]
train:
  iterations: 220
  tasks: 60
  episodes: trial
  validation_tasks: 200
eval:
  steps: trial
  episodes: 4
advantage:
  discount: 0.9
