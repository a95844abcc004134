# @package _global_
# Chosen on validation tasks: see docs/results.md.
policy:
  initial_std: 0.5
