# @package _global_
# MAML's Omniglot table: 5-way 1-shot.
defaults:
  - paper
  - /preset_for_task/paper/omniglot
  - _self_
  - override /task: omniglot
