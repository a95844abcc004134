# @package _global_
# RL²: a recurrent policy that adapts in its memory, trained by PPO.
algo:
  name: rl2
  type: rl2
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
