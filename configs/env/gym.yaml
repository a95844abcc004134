# @package _global_
# Your own Gymnasium environment, named by env.id.
env:
  name: gym
policy:
  observations: running
