# @package _global_
# An ant has to hold a target speed.
defaults: [/tuned/ant_vel/default, _self_]
env:
  name: ant_vel
