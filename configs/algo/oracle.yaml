# @package _global_
# A baseline: a policy that observes the task, and does not adapt.
algo:
  name: oracle
  baseline: oracle
  inner_rate: 0.0
train:
  iterations: 400
  tasks: 16
  episodes: 4
  validate_every: 0
