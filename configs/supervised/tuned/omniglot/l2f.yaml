# @package _global_
train:
  iterations: 11000
  tasks: 2
  rate: 0.01
