# @package _global_
task:
  queries: null
algo:
  inner_steps: 1
  inner_rate: 0.01
  inner_clip: null
train:
  iterations: 70000
  tasks: 25
