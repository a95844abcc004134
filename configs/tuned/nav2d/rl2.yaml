# @package _global_
# Chosen on validation tasks: see docs/results.md.
algo:
  decay_iterations: 150
policy:
  initial_std: 0.5
train:
  iterations: 150
