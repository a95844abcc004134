# @package _global_
# PEARL: SAC on a task's embedding, which is sampled from a posterior.
algo:
  name: pearl
  type: pearl
# These override the environment's, which are for gradient methods.
policy:
  hidden: [128, 128]
  observations: running
train:
  iterations: 160
  tasks: 8
  episodes: 2
  validation_tasks: 40
advantage:
  discount: 0.97
