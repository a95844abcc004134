# @package _global_
# A half-cheetah has to run forward or backward.
defaults: [/tuned/halfcheetah_dir/default, _self_]
env:
  name: halfcheetah_dir
