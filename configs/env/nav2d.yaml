# @package _global_
# A point has to reach a goal that only the reward reveals.
env:
  name: nav2d
algo:
  inner_rate: 0.5
eval:
  episodes: 40
  # A pretrained policy ends with hardly any noise, so a useful step has a large KL.
  baseline_kl: 1000
