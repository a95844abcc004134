# @package _global_
# VariBAD's batches, entropy and discount.
algo:
  trials: 8
  decay_iterations: 900
  entropy: 0.04
  sequence_length: 30
train:
  iterations: 900
  tasks: 21
  episodes: trial
  validate_every: 50
eval:
  steps: trial
advantage:
  discount: 0.96
