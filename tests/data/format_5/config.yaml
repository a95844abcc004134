seed: 0
out: /tmp/old5/format_5
resume: false
device: auto
workers: 1
gpu_tasks: null
log:
  wandb: false
  wandb_project: metarl-l2f
  snapshot_every: 0
env:
  name: fs10_mujoco
  horizon: 6
  reward: shaped
  actions: end_effector
algo:
  name: maml
  inner_steps: 1
  inner_rate: 0.1
  first_order: false
  attenuation: none
  normalise_embedding: true
  attenuator_width: null
  per_unit: false
  learned_rates: none
  module: null
  kwargs: {}
  inner_kl: null
  transform: sigmoid
  contrast: 0.0
  replay: actions
  resample: true
  probe_share: null
  embedding: means
  reward_spans: 0
  attenuate_std: true
  importance_weights: false
  every_step: false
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
  initial_std: 0.5
  observations: scaled
  module: null
  kwargs: {}
train:
  iterations: 2
  tasks: 2
  episodes: 3
  validate_every: 20
  validation_tasks: 20
  patience: null
eval:
  steps: 1
  tasks: 5
  episodes: 3
  later_rate_factor: 0.5
  later_rate_decay: 1.0
  baseline_kl: 1.0
  seed: 0
  split: test
  checkpoint: auto
  controls: true
  after_training: true
advantage:
  discount: 0.95
  gae_lambda: 0.9
trpo:
  max_kl: 0.05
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
