# @package _global_
# Multimodal MAML: an encoding of the first episodes scales the hidden layers.
algo:
  name: mmaml
  modulation: true
  outer: promp
  # As its authors have it. The scales multiply the rate, so an untrained second step overshoots.
  inner_steps: 2
promp:
  rate: 0.0003
  clip: 0.1
