# @package _global_
# Baseline: the nearest class mean, with no step. A network below it trains as a prototypical one.
algo:
  name: nearest_prototype
  first_order: true
  prototype_head: true
  inner_steps: 1
  inner_rate: 0.0
eval:
  steps: 0
