# @package _global_
# tieredImageNet, split by category.
defaults: [folder, _self_]
task:
  name: tiered_imagenet
eval:
  queries: 15
