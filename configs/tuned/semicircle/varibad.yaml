# @package _global_
train:
  episodes: trial
eval:
  steps: trial
