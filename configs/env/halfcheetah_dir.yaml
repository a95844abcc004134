# @package _global_
# A half-cheetah has to run forward or backward.
env:
  name: halfcheetah_dir
train:
  iterations: 200
  episodes: 10
