# @package _global_
task:
  image_size: 126
  max_ways: 50
  max_support: 500
model:
  backbone: resnet18
algo:
  inner_steps: 10
  inner_rate: 0.099
train:
  iterations: 75000
  tasks: 1
  rate: 2.4e-4
  drop_every: 10000
  drop_factor: 0.835
  weight_decay: 3.1e-4
  validate_every: 500
  validation_tasks: 100
eval:
  steps: 15
  tasks: 600
  checkpoint: best_validation
