# @package _global_
# MAML's Omniglot table: 20-way 5-shot.
defaults: [omniglot_20way, _self_]
task:
  shots: 5
