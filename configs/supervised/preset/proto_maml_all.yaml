# @package _global_
# Meta-Dataset's settings for fo-Proto-MAML, trained on eight sources.
defaults: [paper, /preset_for_task/paper/meta_dataset, _self_]
task:
  train_sources: [aircraft, cu_birds, dtd, fungi, ilsvrc_2012, omniglot, quickdraw, vgg_flower]
algo:
  inner_steps: 1
  inner_rate: 0.02
train:
  rate: 3.0e-4
  drop_every: 500
  drop_factor: 0.766
  weight_decay: 7.2e-4
eval:
  steps: 6
