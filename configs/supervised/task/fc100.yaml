# @package _global_
# CIFAR-100 split by superclass.
defaults: [folder, _self_]
task:
  name: fc100
  image_size: 32
eval:
  queries: 15
