# @package _global_
# Not tuned here. It trains on as many episodes as RL².
defaults: [/tuned/halfcheetah_vel/varibad, _self_]
algo:
  decay_iterations: 200
train:
  iterations: 200
