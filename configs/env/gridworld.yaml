# @package _global_
# One hidden cell of a grid pays.
defaults: [/tuned/gridworld/default, _self_]
env:
  name: gridworld
