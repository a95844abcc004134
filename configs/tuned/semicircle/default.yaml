# @package _global_
# Not tuned for gradient methods.
policy:
  hidden: [64, 64]
train:
  iterations: 200
advantage:
  gae_lambda: 0.95
trpo:
  max_kl: 0.03
