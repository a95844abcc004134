# @package _global_
# Your own images, in a folder for each class.
task:
  name: folder
  shots: 1
  queries: 5
model:
  backbone: conv4
  batch_norm: transductive
algo:
  inner_steps: 5
  inner_rate: 0.01
train:
  iterations: 10000
  decay_iterations: null
  tasks: 2
  clip_value: 10.0
