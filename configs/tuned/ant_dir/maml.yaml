# @package _global_
# Chosen on validation tasks by searches/ant_dir.yaml: see docs/results.md.
algo:
  contrast: 0.3
  inner_rate: 0.1
policy:
  hidden: [64, 64]
  initial_std: 0.5
train:
  iterations: 300
  tasks: 4
  episodes: 20
  validate_every: 60
  validation_tasks: 6
advantage:
  discount: 0.99
  gae_lambda: 0.92
trpo:
  fisher_fraction: 0.25
  hessian_fraction: 0.1
  cg_iterations: 20
  max_kl: 0.1
