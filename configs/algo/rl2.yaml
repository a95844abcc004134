# @package _global_
# RL²: a recurrent policy that adapts in its memory, trained by PPO.
algo:
  name: rl2
  type: rl2
policy:
  hidden: [64, 64]
  activation: tanh
  observations: running
train:
  iterations: 300
  tasks: 64
  episodes: 2
  validation_tasks: 100
advantage:
  discount: 0.97
  gae_lambda: 0.9
