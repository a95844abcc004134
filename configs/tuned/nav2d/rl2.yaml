# @package _global_
# From the study rl2_navigation_tuning.
algo:
  decay_iterations: 150
policy:
  initial_std: 0.5
train:
  iterations: 150
