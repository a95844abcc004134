# @package _global_
# miniImageNet, with Ravi and Larochelle's split.
task:
  name: mini_imagenet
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
eval:
  queries: 15
