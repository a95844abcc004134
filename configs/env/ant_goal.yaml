# @package _global_
# An ant has to reach a place that only the reward reveals.
defaults: [/tuned/ant_goal/default, _self_]
env:
  name: ant_goal
