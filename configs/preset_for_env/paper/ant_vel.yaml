# @package _global_
algo:
  inner_rate: 0.1
train:
  iterations: 800
  tasks: 40
  episodes: 20
