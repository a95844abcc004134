# @package _global_
# VariBAD's batches, entropy and discount.
algo:
  trials: 4
  decay_iterations: 400
  minibatches: 12
  entropy: 0.03
train:
  iterations: 300
  tasks: 16
  episodes: trial
eval:
  steps: trial
  episodes: 4
advantage:
  discount: 0.99
  gae_lambda: 0.95
