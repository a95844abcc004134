# @package _global_
algo:
  inner_rate: 1.0
