# @package _global_
# CUB-200-2011 birds, with Chen's split.
defaults: [folder, _self_]
task:
  name: cub
eval:
  queries: 15
