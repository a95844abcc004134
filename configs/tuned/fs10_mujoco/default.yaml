# @package _global_
# Chosen on training tasks, for all methods alike: see docs/results.md.
algo:
  inner_rate: null
  inner_kl: 0.03
  early_weight: 1
policy:
  hidden: [64, 64]
  initial_std: 0.6
  min_std: 0.3
train:
  iterations: 280
  tasks: 10
  episodes: 20
  validate_every: 0
eval:
  steps: 10
  tasks: 20
  later_update: critic
  later_std: 0.5
advantage:
  discount: 0.95
  gae_lambda: 0.85
trpo:
  max_kl: 0.3
  fisher_fraction: 0.25
  cg_iterations: 20
  damping: 0.003
