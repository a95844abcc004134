# @package _global_
algo:
  inner_rate: 0.1
train:
  iterations: 800
  tasks: 40
  episodes: 40
eval:
  episodes: 40
  later_rate_factor: 0.01
