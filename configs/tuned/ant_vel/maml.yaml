# @package _global_
# Chosen on validation tasks by searches/ant_vel.yaml: see docs/results.md.
algo:
  inner_rate: 0.1
policy:
  hidden: [64, 64]
  initial_std: 0.5
train:
  iterations: 180
  tasks: 6
  episodes: 12
  validate_every: 36
  validation_tasks: 16
advantage:
  discount: 0.99
  gae_lambda: 0.92
trpo:
  fisher_fraction: 0.25
  hessian_fraction: 0.1
  cg_iterations: 20
  max_kl: 0.1
