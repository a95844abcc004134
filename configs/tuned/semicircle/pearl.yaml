# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  latent: 2
  kl_weight: 0.5
  rewarded_only: true
  resample_every: 12
  context_steps: 8
  rounds: 3
  updates: 160
  update_tasks: 24
  target_entropy: 0
  decay_iterations: 200
  buffer_megabytes: 20
policy:
  hidden: [64, 64]
  activation: relu
train:
  iterations: 200
  tasks: 60
  episodes: trial
  validation_tasks: 200
eval:
  steps: trial
advantage:
  discount: 0.9
