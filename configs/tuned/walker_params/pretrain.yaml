# @package _global_
# As many episodes as RL² trains on.
train:
  iterations: 200
