# @package _global_
# Chosen on validation tasks: see docs/results.md.
policy:
  initial_std: 0.5
train:
  iterations: 480
advantage:
  discount: 0.97
