# @package _global_
# MetaCREST with L2F.
defaults: [metacrest, _self_]
algo:
  name: metacrest_l2f
  attenuation: task
