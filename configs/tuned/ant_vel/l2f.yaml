# @package _global_
# The rate that searches/ant_vel.yaml chose on validation tasks, in shorter runs: see docs/results.md.
algo:
  inner_rate: 0.0126
  replay: noise
