# @package _global_
# Only its dynamics vary.
algo:
  reads_changes: true
advantage:
  discount: 0.99
