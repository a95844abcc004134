# @package _global_
# VariBAD: PPO on a belief over tasks, which a decoder of rewards trains.
algo:
  name: varibad
  type: varibad
  epochs: 4
  rate: 2.0e-3
# These override the environment's, which are for gradient methods.
policy:
  hidden: [64, 64]
  observations: running
train:
  iterations: 200
  tasks: 64
  episodes: 2
  validation_tasks: 100
advantage:
  discount: 0.97
  gae_lambda: 0.9
