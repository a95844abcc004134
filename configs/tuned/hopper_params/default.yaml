# @package _global_
# Not tuned for gradient methods. They train on as many episodes as RL².
policy:
  hidden: [64, 64]
  initial_std: 0.5
  observations: running
train:
  iterations: 64
  tasks: 10
  episodes: 10
  validate_every: 0
eval:
  tasks: 40
  episodes: 10
advantage:
  gae_lambda: 0.95
trpo:
  max_kl: 0.03
