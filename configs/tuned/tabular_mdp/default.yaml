# @package _global_
# A gradient method's batch has half as many episodes as a trial.
policy:
  hidden: []
train:
  iterations: 100
  tasks: 100
  episodes: 5
  validation_tasks: 500
eval:
  tasks: 1000
  episodes: 5
advantage:
  discount: 0.8
  gae_lambda: 0.3
trpo:
  max_kl: 0.03
