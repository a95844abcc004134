# @package _global_
task:
  queries: null
algo:
  inner_steps: 1
  inner_rate: 0.4
train:
  iterations: 60000
  tasks: 32
