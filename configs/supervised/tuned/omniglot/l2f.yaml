# @package _global_
train:
  rate: 0.01
