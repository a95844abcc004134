# @package _global_
# A reference: posterior sampling, on tabular_mdp.
algo:
  name: psrl
  type: references
  reference: posterior_sampling
train:
  iterations: 1
  tasks: 100
  validate_every: 0
eval:
  steps: trial
