# @package _global_
# CIFAR-100 split by superclass.
defaults: [mini_imagenet, _self_]
task:
  name: fc100
  image_size: 32
