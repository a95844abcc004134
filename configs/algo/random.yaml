# @package _global_
# A baseline: gradient steps from an untrained policy.
algo:
  name: random
  baseline: random
train:
  iterations: 1
