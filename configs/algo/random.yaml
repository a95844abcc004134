# @package _global_
# A reference line: gradient steps from an untrained policy.
algo:
  name: random
  baseline: random
train:
  iterations: 1
