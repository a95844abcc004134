# @package _global_
# Chosen on validation tasks by searches/nav2d.yaml: see docs/results.md.
algo:
  inner_rate: 0.0258
policy:
  hidden: [64, 64]
train:
  iterations: 60
eval:
  later_rate_decay: 0.5
trpo:
  hessian_fraction: 0.1
  max_kl: 0.0579
