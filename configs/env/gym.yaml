# @package _global_
# Your own Gymnasium environment, named by env.id.
defaults: [/tuned/gym/default, _self_]
env:
  name: gym
