# @package _global_
# A baseline: a policy that observes the task, and does not adapt. Needs the sb3 extra.
algo:
  name: oracle
  baseline: oracle
  inner_rate: 0.0
train:
  iterations: 600
  tasks: 40
  episodes: 1
  validate_every: 0
