# @package _global_
# MAML's Omniglot table: 20-way 1-shot.
defaults: [omniglot_5way, _self_]
task:
  ways: 20
algo:
  inner_steps: 5
  inner_rate: 0.1
train:
  tasks: 16
eval:
  steps: 5
