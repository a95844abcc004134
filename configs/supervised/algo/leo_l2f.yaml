# @package _global_
# LEO with L2F.
defaults: [leo, _self_]
algo:
  name: leo_l2f
  attenuation: task
