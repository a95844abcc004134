# @package _global_
# Feature vectors: LEO's published ones, or those that extract-features writes.
task:
  name: embeddings
  shots: 1
  queries: 15
model:
  hidden: []
algo:
  inner_rate: 10.0
train:
  iterations: 1000
  decay_iterations: null
  rate: 0.003
  tasks: 12
  validate_every: 100
eval:
  tasks: 2000
