# @package _global_
# An ant can fall.
algo:
  wait_out_episodes: true
