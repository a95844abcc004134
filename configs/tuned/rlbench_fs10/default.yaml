# @package _global_
# Not tuned. The batches are small because the simulator is slow.
algo:
  inner_rate: 0.03
policy:
  observations: running
train:
  tasks: 10
  episodes: 10
  validation_tasks: 10
eval:
  tasks: 10
  episodes: 10
