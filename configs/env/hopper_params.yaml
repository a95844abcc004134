# @package _global_
# A hopper runs with random masses, dampings and frictions.
defaults: [/tuned/hopper_params/default, _self_]
env:
  name: hopper_params
