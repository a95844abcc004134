# @package _global_
# RL²'s settings.
algo:
  memory: 32
  trials: 5
  rate: 8.0e-3
  decay_iterations: 300
  minibatches: 6
  entropy: 0.03
  epochs: 2
  buffer_megabytes: 20
policy:
  hidden: [32]
train:
  iterations: 300
  tasks: 200
  episodes: trial
  validate_every: 0
eval:
  steps: trial
advantage:
  discount: 1
  gae_lambda: 0.3
