# @package _global_
# As many episodes as MAML trains on. With four of a task, its fitted values bias the advantages.
train:
  iterations: 100
  episodes: 10
  validate_every: 20
