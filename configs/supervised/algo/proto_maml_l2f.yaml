# @package _global_
# The same with L2F.
defaults: [proto_maml, _self_]
algo:
  name: proto_maml_l2f
  attenuation: task
