# @package _global_
# Not tuned. Nothing says whether the rewards or the dynamics vary, so it decodes both.
algo:
  trials: null
  wait_out_episodes: true
  decay_iterations: 80
  transition_weight: 1
train:
  iterations: 80
  tasks: 32
  episodes: 4
  validate_every: 20
