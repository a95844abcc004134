# @package _global_
# A half-cheetah has to hold a target speed.
env:
  name: halfcheetah_vel
train:
  iterations: 200
  episodes: 10
