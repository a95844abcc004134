# @package _global_
# L2F's sinusoids, which vary in amplitude, frequency and phase.
task:
  name: sinusoid
  queries: 25
algo:
  inner_rate: 0.01
train:
  iterations: 5000
  decay_iterations: null
  rate: 0.01
  clip_norm: 10.0
  validate_every: 500
  validation_tasks: 500
eval:
  tasks: 2000
  queries: 100
