# @package _global_
# Chosen on validation tasks, for all methods alike: see docs/results.md.
algo:
  inner_rate: 0.1
  transform: sigmoid
policy:
  initial_std: 0.5
train:
  iterations: 60
  tasks: 10
  episodes: 20
eval:
  tasks: 50
  episodes: 40
advantage:
  discount: 0.95
  gae_lambda: 0.9
trpo:
  max_kl: 0.05
