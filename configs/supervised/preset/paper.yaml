# @package _global_
# The paper's settings for the task: MAML's for sinusoids and Omniglot, and otherwise those in L2F's.
train:
  rate: 0.001
  decay_iterations: 0
  clip_norm: null
