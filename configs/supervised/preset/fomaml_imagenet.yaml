# @package _global_
# Meta-Dataset's settings for fo-MAML, trained on ImageNet alone.
defaults: [paper, /preset_for_task/paper/meta_dataset, _self_]
task:
  train_sources: [ilsvrc_2012]
train:
  rate: 3.6e-4
