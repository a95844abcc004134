# @package _global_
# A reference: the best possible policy on bandit and gridworld.
algo:
  name: bayes_optimal
  type: references
  reference: bayes_optimal
train:
  iterations: 1
  tasks: 100
  validate_every: 0
eval:
  steps: trial
