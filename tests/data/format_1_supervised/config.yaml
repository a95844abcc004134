seed: 0
out: tests/data/format_1_supervised
resume: false
device: auto
workers: null
log:
  wandb: false
  wandb_project: metarl-l2f
  snapshot_every: 2
task:
  name: sinusoid
  shots: 5
  queries: 25
  waves:
    amplitude:
    - 0.1
    - 5.0
    frequency:
    - 0.8
    - 1.2
    phase:
    - 0.0
    - 3.141592653589793
  test_waves: null
algo:
  name: sample
  inner_steps: 2
  inner_rate: 0.01
  first_order: false
  attenuation: task
  normalise_embedding: true
  transform: sigmoid
  scope: layer
  learned_rates: layer
  inner_clip: 10.0
  dropgrad: none
  dropgrad_rate: 0.1
  embedding: gradients
  differentiate_embedding: false
  adapted: all
  modulation: false
  warp: true
  per_step_norm: true
  multi_step_iterations: 7500
  first_order_iterations: 0
  baseline: none
model:
  backbone: mlp
  hidden:
  - 4
  - 4
  channels: null
  batch_norm: inductive
  vectorise: true
train:
  iterations: 4
  tasks: 3
  rate: 0.01
  decay_iterations: 5000
  clip_value: null
  clip_norm: 10.0
  validate_every: 2
  validation_tasks: 3
  ensemble: 2
eval:
  steps: 2
  tasks: 4
  queries: 100
  later_rate_factor: 1.0
  seed: 0
  split: test
  checkpoint: ensemble
  after_training: true
