# @package _global_
# The cheetah's settings. They are not tuned for the ant.
algo:
  inner_rate: 0.1
  transform: sigmoid
policy:
  initial_std: 0.5
  observations: running
train:
  iterations: 400
  tasks: 20
  episodes: 10
advantage:
  gae_lambda: 0.9
trpo:
  max_kl: 0.02
