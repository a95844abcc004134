# @package _global_
algo:
  inner_rate: 0.1
