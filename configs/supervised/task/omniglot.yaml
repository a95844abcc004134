# @package _global_
# Handwritten characters, with MAML's network and Vinyals' split.
task:
  name: omniglot
  shots: 1
  queries: 5
  image_size: 28
  channels: 1
  invert: true
  rotations: true
model:
  backbone: conv4_strided
  batch_norm: transductive
algo:
  inner_rate: 0.4
train:
  iterations: 12000
  decay_iterations: null
  tasks: 4
  rate: 0.003
  validate_every: 1000
eval:
  steps: 3
  tasks: 2000
