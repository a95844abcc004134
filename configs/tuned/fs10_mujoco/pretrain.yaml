# @package _global_
# As many episodes as L2F, and the KL that each of its three batches gets.
train:
  iterations: 280
  tasks: 10
  episodes: 40
trpo:
  max_kl: 0.1
