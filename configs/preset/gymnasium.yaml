# @package _global_
# The cheetahs under the protocol of Gymnasium-era papers.
env:
  protocol: gymnasium
