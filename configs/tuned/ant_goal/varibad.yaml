# @package _global_
# Not tuned here.
defaults: [/tuned/ant_vel/varibad]
