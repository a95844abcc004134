# @package _global_
# A walker runs with random masses, dampings and frictions.
defaults: [/tuned/walker_params/default, _self_]
env:
  name: walker_params
