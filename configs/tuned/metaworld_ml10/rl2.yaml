# @package _global_
# Meta-World's ten episodes of adaptation are one trial.
algo:
  epochs: 3
  decay_iterations: 250
train:
  iterations: 250
  tasks: 20
  validate_every: 0
eval:
  steps: 10
  episodes: 1
advantage:
  discount: 0.95
