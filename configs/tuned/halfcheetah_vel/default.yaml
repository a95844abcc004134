# @package _global_
# Chosen on validation tasks, for all methods alike: see docs/results.md.
algo:
  inner_rate: 0.06
  transform: sigmoid
policy:
  initial_std: 0.25
  observations: running
train:
  iterations: 200
  tasks: 20
  episodes: 20
advantage:
  gae_lambda: 0.98
trpo:
  max_kl: 0.02
