# @package _global_
# Chosen on validation tasks, for all methods alike: see docs/results.md.
algo:
  inner_rate: 0.3
  transform: sigmoid
  replay: noise
policy:
  initial_std: 0.5
  observations: running
train:
  iterations: 200
  tasks: 20
  episodes: 10
advantage:
  gae_lambda: 0.9
trpo:
  max_kl: 0.02
