# @package _global_
# Chosen on the oracle's training returns: see docs/results.md.
advantage:
  gae_lambda: 0.97
