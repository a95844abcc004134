# @package _global_
# MAML's Omniglot table: 5-way 5-shot, without convolutions.
defaults: [omniglot_no_conv, _self_]
task:
  shots: 5
