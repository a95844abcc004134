# @package _global_
# As many episodes as MAML trains on.
train:
  iterations: 250
  validate_every: 50
