# @package _global_
# CIFAR-100 with Bertinetto's split.
defaults: [mini_imagenet, _self_]
task:
  name: cifar_fs
  image_size: 32
