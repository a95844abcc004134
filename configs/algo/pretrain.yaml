# @package _global_
# A baseline: one policy trained on all tasks, then fine-tuned.
algo:
  name: pretrain
  baseline: pretrain
train:
  iterations: 400
  tasks: 16
  episodes: 4
  validate_every: 0
