# @package _global_
# A sampler given to metarl_l2f.train_supervised in Python.
task:
  name: custom
algo:
  inner_rate: 0.01
