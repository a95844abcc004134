# @package _global_
# MAML's Omniglot table: 5-way 5-shot.
defaults: [omniglot_5way, _self_]
task:
  shots: 5
