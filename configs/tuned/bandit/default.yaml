# @package _global_
# A gradient method's batch has as many pulls as a trial.
policy:
  hidden: []
train:
  iterations: 200
  tasks: 200
  episodes: trial
  validation_tasks: 1000
eval:
  tasks: 10000
  episodes: 10
trpo:
  max_kl: 0.03
