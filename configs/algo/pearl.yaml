# @package _global_
# PEARL: SAC on a task's embedding, which is sampled from a posterior.
algo:
  name: pearl
  type: pearl
  decay_iterations: 100
# These override the environment's, which are for gradient methods.
policy:
  hidden: [128, 128]
  activation: silu
  observations: running
train:
  iterations: 100
  tasks: 8
  episodes: 3
  validation_tasks: 40
eval:
  episodes: 4
advantage:
  discount: 0.97
