# @package _global_
# MetaSDNet with L2F.
defaults: [metasdnet, _self_]
algo:
  name: metasdnet_l2f
  attenuation: task
