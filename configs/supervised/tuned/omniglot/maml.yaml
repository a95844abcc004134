# @package _global_
algo:
  inner_rate: 1.0
train:
  iterations: 30000
