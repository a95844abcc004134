# @package _global_
# Meta-Dataset's episodes of varying ways and shots, at a size for a CPU.
task:
  name: meta_dataset
  image_size: 32
  max_ways: 10
  max_support: 50
model:
  backbone: conv4
  batch_norm: inductive
  zero_head: true
algo:
  inner_steps: 5
  inner_rate: 0.02
train:
  iterations: 1000
  decay_iterations: null
  tasks: 1
  validate_every: 250
  validation_tasks: 15
eval:
  steps: 5
  tasks: 150
