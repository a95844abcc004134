# @package _global_
# CIFAR-100 with Bertinetto's split.
defaults: [folder, _self_]
task:
  name: cifar_fs
  image_size: 32
eval:
  queries: 15
