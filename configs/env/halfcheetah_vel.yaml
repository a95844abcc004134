# @package _global_
# A half-cheetah has to hold a target speed.
env:
  name: halfcheetah_vel
# Chosen on validation tasks, for all methods alike: see docs/results.md.
algo:
  inner_rate: 0.1
policy:
  initial_std: 0.5
  observations: running
train:
  iterations: 200
  tasks: 40
  episodes: 10
advantage:
  gae_lambda: 0.98
trpo:
  max_kl: 0.02
