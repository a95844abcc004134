# @package _global_
task:
  queries: 15
algo:
  inner_steps: 5
  inner_rate: 0.01
  first_order_iterations: 5000
train:
  iterations: 30000
  tasks: 2
  clip_value: 10.0
  validate_every: 500
  validation_tasks: 600
  patience: null
  ensemble: 3
eval:
  tasks: 600
  checkpoint: ensemble
log:
  snapshot_every: null
