# @package _global_
# From the study rl2_cheetah_tuning.
policy:
  initial_std: 0.5
