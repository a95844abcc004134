# @package _global_
# A reference: Thompson sampling, on bandit.
algo:
  name: thompson
  type: references
  reference: posterior_sampling
train:
  iterations: 1
  tasks: 100
  validate_every: 0
eval:
  steps: trial
