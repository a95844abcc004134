# @package _global_
# Not tuned.
algo:
  inner_rate: 0.03
policy:
  initial_std: 0.5
  observations: running
train:
  tasks: 10
  episodes: 10
  validation_tasks: 10
eval:
  tasks: 20
  episodes: 10
advantage:
  gae_lambda: 0.95
trpo:
  max_kl: 0.02
