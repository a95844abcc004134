# @package _global_
# Plain gradient steps, without what the defaults add to them.
algo:
  inner_rate: 0.1
  early_weight: 0
policy:
  min_std: 1.0e-6
trpo:
  damping: 1.0e-5
eval:
  later_update: gradient
