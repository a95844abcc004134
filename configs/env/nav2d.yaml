# @package _global_
# A point has to reach a goal that only the reward reveals.
defaults: [/tuned/nav2d/default, _self_]
env:
  name: nav2d
