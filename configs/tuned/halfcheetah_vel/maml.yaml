# @package _global_
# Chosen on validation tasks by searches/halfcheetah_vel.yaml: see docs/results.md.
algo:
  inner_rate: 0.044
policy:
  hidden: [64, 64]
  initial_std: 0.261
train:
  iterations: 120
  tasks: 10
  episodes: 16
advantage:
  discount: 0.9892
trpo:
  hessian_fraction: 0.1
  cg_iterations: 20
  max_kl: 0.0528
