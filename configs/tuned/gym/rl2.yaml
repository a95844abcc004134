# @package _global_
# Not tuned. A worker plays one task at a time, so a task's trials are what it can batch.
algo:
  trials: 4
train:
  tasks: 16
  episodes: 4
  validation_tasks: 20
