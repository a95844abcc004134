# @package _global_
# For any family, with steps that a KL sizes: see docs/results.md.
# Nothing is known of the observations' scale, and steps in Python are slow.
policy:
  hidden: [64, 64]
  observations: running
train:
  iterations: 40
  tasks: 10
  episodes: 20
  validate_every: 10
advantage:
  gae_lambda: 0.95
trpo:
  max_kl: 0.03
