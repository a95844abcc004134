seed: 0
out: run
resume: false
device: cpu
workers: null
log:
  wandb: false
  wandb_project: metarl-l2f
  snapshot_every: 0
task:
  name: folder
  shots: 1
  queries: 2
  root: /data/pictures
  ways: 3
  cache: null
  image_size: 16
  channels: 3
  invert: false
  download: false
  splits: null
  rotations: false
algo:
  name: l2f
  inner_steps: 2
  inner_rate: 0.1
  first_order: false
  attenuation: task
  normalise_embedding: true
  learned_rates: none
  module: null
  kwargs: {}
  transform: sigmoid
  scope: layer
  inner_clip: null
  dropgrad: none
  dropgrad_rate: 0.1
  embedding: gradients
  differentiate_embedding: false
  adapted: all
  prototype_head: false
  modulation: false
  warp: false
  per_step_norm: false
  multi_step_iterations: 0
  first_order_iterations: 0
  baseline: none
  leo:
    latent_steps: 5
    latent_rate: 1.0
    dropout: 0.3
    kl: 0.001
    drift: 1.0e-06
    orthogonality: 0.001
model:
  backbone: conv4
  hidden:
  - 40
  - 40
  channels: 4
  batch_norm: transductive
  zero_head: false
  start_from: null
  vectorise: true
train:
  iterations: 4
  tasks: 3
  rate: 0.001
  decay_iterations: 10000
  drop_every: 0
  drop_factor: 0.1
  weight_decay: 0.0
  clip_value: 10.0
  clip_tensor_norm: null
  clip_norm: null
  validate_every: 2
  validation_tasks: 3
  ensemble: 1
eval:
  steps: 4
  tasks: 4
  queries: null
  later_rate_factor: 1.0
  seed: 0
  split: test
  checkpoint: last
  after_training: true
