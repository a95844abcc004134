# @package _global_
# RL²'s settings. Only its dynamics vary.
algo:
  wait_out_episodes: true
  transition_weight: 1
  belief_steps: 4
  trials: 2
train:
  tasks: 16
  validate_every: 0
eval:
  episodes: 4
advantage:
  discount: 0.99
  gae_lambda: 0.95
