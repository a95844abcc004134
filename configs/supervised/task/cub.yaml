# @package _global_
# CUB-200-2011 birds, with Chen's split.
defaults: [mini_imagenet, _self_]
task:
  name: cub
