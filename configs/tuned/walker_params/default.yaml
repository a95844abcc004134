# @package _global_
# Not tuned for gradient methods.
policy:
  hidden: [64, 64]
  initial_std: 0.5
  observations: running
train:
  iterations: 100
  tasks: 10
  episodes: 10
eval:
  tasks: 40
  episodes: 10
advantage:
  gae_lambda: 0.95
trpo:
  max_kl: 0.03
