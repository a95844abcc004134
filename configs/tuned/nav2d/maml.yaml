# @package _global_
# The best trial of searches/nav2d.yaml with a rate above 0.1, since lower ones can fail to learn:
# see docs/results.md.
algo:
  inner_rate: 0.134
policy:
  hidden: [64, 64]
train:
  iterations: 60
eval:
  later_rate_decay: 0.5
trpo:
  hessian_fraction: 0.1
  max_kl: 0.0258
