# @package _global_
# It can fall.
algo:
  wait_out_episodes: true
advantage:
  discount: 0.99
