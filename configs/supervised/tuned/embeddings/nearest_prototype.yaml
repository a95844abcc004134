# @package _global_
# Without hidden layers there is nothing to train.
train:
  iterations: 1
  validate_every: 0
