# @package _global_
# RL²'s settings.
algo:
  decay_iterations: 150
policy:
  initial_std: 0.5
train:
  iterations: 150
eval:
  episodes: 4
