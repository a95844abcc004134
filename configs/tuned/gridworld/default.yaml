# @package _global_
# Each of the 21 goals equally often.
policy:
  hidden: [64, 64]
train:
  iterations: 200
  tasks: 21
  validation_tasks: 21
eval:
  tasks: 105
advantage:
  discount: 0.95
  gae_lambda: 0.95
trpo:
  max_kl: 0.03
