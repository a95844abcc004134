# @package _global_
# MAML's sinusoids, which have one frequency.
defaults: [sinusoid, _self_]
task:
  name: sinusoid_maml
  waves:
    frequency: [1.0, 1.0]
train:
  iterations: 15000
  validate_every: 1500
eval:
  steps: 10
