# @package _global_
# Meta-Dataset's settings for fo-MAML, trained on eight sources.
defaults: [paper, /preset_for_task/paper/meta_dataset, _self_]
task:
  train_sources: [aircraft, cu_birds, dtd, fungi, ilsvrc_2012, omniglot, quickdraw, vgg_flower]
