# @package _global_
# As on the hopper.
defaults: [/tuned/hopper_params/pretrain]
