# @package _global_
# Not tuned. Only its dynamics vary.
algo:
  reads_changes: true
train:
  validate_every: 0
advantage:
  discount: 0.98
