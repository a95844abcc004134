# @package _global_
# Meta-World's ten episodes of adaptation are one trial.
algo:
  decay_iterations: 150
train:
  iterations: 150
  tasks: 20
eval:
  steps: 10
  episodes: 1
advantage:
  discount: 0.95
