# @package _global_
# Not tuned here.
defaults: [/tuned/hopper_params/default]
