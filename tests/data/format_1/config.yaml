env:
  name: nav2d
  horizon: 8
  distance: plain
  start: origin
  goal_range:
  - -0.5
  - 0.5
algo:
  name: l2f
  inner_steps: 1
  inner_rate: 0.5
  first_order: false
  attenuation: task
  normalise_embedding: true
  resample: true
policy:
  hidden:
  - 8
  activation: relu
  output_scale: 0.1
  initial_std: 1.0
  observations: running
  module: null
  kwargs: {}
train:
  iterations: 2
  tasks: 3
  episodes: 4
  validate_every: 2
  validation_tasks: 20
eval:
  steps: 1
  tasks: 4
  episodes: 4
  later_rate_factor: 0.5
  seed: 0
  split: test
  checkpoint: last
  after_training: true
advantage:
  discount: 0.99
  gae_lambda: 1.0
trpo:
  max_kl: 0.01
  fisher_fraction: 0.05
  damping: 1.0e-05
  cg_iterations: 10
  backtrack_ratio: 0.8
  backtracks: 15
rollouts:
  name: local
  address: null
  slurm: {}
  timeout: 30.0
log:
  wandb: false
  wandb_project: metarl-l2f
seed: 0
out: tests/data/format_1
resume: false
device: auto
workers: null
