# @package _global_
# A half-cheetah has to hold a target speed.
defaults: [/tuned/halfcheetah_vel/default, _self_]
env:
  name: halfcheetah_vel
