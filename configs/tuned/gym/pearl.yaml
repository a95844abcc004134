# @package _global_
# Not tuned. Nothing says whether the rewards or the dynamics vary, so it reads both.
algo:
  reads_changes: true
  rounds: 10
  decay_iterations: 60
policy:
  hidden: [64, 64]
train:
  iterations: 60
