# @package _global_
# It can fall, and only its dynamics vary.
algo:
  wait_out_episodes: true
  transition_weight: 1
advantage:
  discount: 0.99
