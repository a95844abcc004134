# @package _global_
# LEO: adapts latents that decode to a classifier, on task=embeddings.
model:
  backbone: leo
algo:
  name: leo
  learned_rates: parameter
  inner_steps: 10
  inner_rate: 0.001
train:
  clip_value: 0.1
  clip_tensor_norm: 0.1
eval:
  steps: 10
