# @package _global_
# MAML's Omniglot table: 5-way 1-shot, without convolutions.
defaults: [omniglot_5way, _self_]
model:
  backbone: mlp
  hidden: [256, 128, 64, 64]
