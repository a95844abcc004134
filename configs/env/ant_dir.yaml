# @package _global_
# An ant has to run forward or backward.
defaults: [/tuned/ant_dir/default, _self_]
env:
  name: ant_dir
