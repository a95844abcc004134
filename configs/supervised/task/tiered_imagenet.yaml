# @package _global_
# tieredImageNet, split by category.
defaults: [mini_imagenet, _self_]
task:
  name: tiered_imagenet
