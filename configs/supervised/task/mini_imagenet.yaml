# @package _global_
# miniImageNet, with Ravi and Larochelle's split.
defaults: [folder, _self_]
task:
  name: mini_imagenet
eval:
  queries: 15
