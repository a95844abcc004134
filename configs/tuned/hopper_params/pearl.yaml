# @package _global_
# Tried on the walker's validation tasks. Only its dynamics vary.
algo:
  reads_changes: true
train:
  validate_every: 0
advantage:
  discount: 0.98
