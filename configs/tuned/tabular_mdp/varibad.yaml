# @package _global_
# RL²'s batches, entropy and discount, and an embedding for many unknowns.
algo:
  latent: 16
  trials: 4
  epochs: 2
  buffer_megabytes: 50
  entropy: 0.01
train:
  tasks: 50
  episodes: trial
  validate_every: 0
eval:
  steps: trial
advantage:
  discount: 0.99
  gae_lambda: 0.3
