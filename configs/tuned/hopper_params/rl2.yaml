# @package _global_
# Tried on the hopper's validation tasks. It can fall.
algo:
  wait_out_episodes: true
  trials: 2
  rate: 2.0e-3
  epochs: 4
train:
  tasks: 16
  validate_every: 0
eval:
  episodes: 4
advantage:
  discount: 0.99
  gae_lambda: 0.95
