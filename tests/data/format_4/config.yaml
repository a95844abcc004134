seed: 0
out: format_4
resume: false
device: auto
workers: 1
gpu_tasks: null
log:
  wandb: false
  wandb_project: metarl-l2f
  snapshot_every: 0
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
  learned_rates: none
  module: null
  kwargs: {}
  inner_kl: null
  transform: centred
  replay: actions
  resample: true
  probe_share: null
  embedding: means
  limit_unadapted: false
  adapted: all
  context_size: 10
  modulation: false
  warp: false
  multi_step_iterations: 0
  outer: trpo
  baseline: none
policy:
  hidden:
  - 4
  activation: relu
  output_scale: 0.1
  initial_std: 1.0
  observations: scaled
  module: null
  kwargs: {}
train:
  iterations: 2
  tasks: 3
  episodes: 4
  validate_every: 1
  validation_tasks: 2
  patience: null
eval:
  steps: 2
  tasks: 4
  episodes: 4
  later_rate_factor: 0.5
  baseline_kl: 1000.0
  seed: 0
  split: test
  checkpoint: auto
  controls: true
  after_training: true
advantage:
  discount: 0.99
  gae_lambda: 1.0
trpo:
  max_kl: 0.01
  fisher_fraction: 0.05
  hessian_fraction: null
  damping: 1.0e-05
  cg_iterations: 10
  backtrack_ratio: 0.8
  backtracks: 15
promp:
  rate: 0.001
  epochs: 5
  clip: 0.3
  kl_weight: 0.0005
rollouts:
  name: local
  address: null
  slurm: {}
  timeout: 30.0
  simulator_timeout: 300.0
  simulator_restarts: 3
