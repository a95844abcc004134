# @package _global_
# A baseline: TRPO learns each test task on its own, from an untrained policy.
algo:
  name: scratch
  baseline: scratch
  inner_rate: null
train:
  iterations: 1
eval:
  steps: 10
trpo:
  max_kl: 0.05
