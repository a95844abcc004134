# @package _global_
algo:
  inner_clip: 10.0
