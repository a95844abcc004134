# @package _global_
# A baseline: one policy trained on all tasks, then fine-tuned. Needs the sb3 extra.
algo:
  name: pretrain
  baseline: pretrain
train:
  iterations: 600
  tasks: 40
  episodes: 1
  validate_every: 0
