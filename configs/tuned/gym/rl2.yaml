# @package _global_
algo:
  trials: null
  wait_out_episodes: true
  decay_iterations: 80
train:
  iterations: 80
  tasks: 32
  episodes: 4
  validate_every: 20
