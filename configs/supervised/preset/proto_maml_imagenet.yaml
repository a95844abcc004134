# @package _global_
# Meta-Dataset's settings for fo-Proto-MAML, trained on ImageNet alone.
defaults: [paper, /preset_for_task/paper/meta_dataset, _self_]
task:
  train_sources: [ilsvrc_2012]
algo:
  inner_steps: 6
  inner_rate: 0.0054
train:
  rate: 3.6e-4
  drop_every: 2500
  drop_factor: 0.648
  weight_decay: 1.4e-5
eval:
  steps: 6
