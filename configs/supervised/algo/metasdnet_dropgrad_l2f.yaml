# @package _global_
# MetaSDNet with DropGrad and L2F.
defaults: [metasdnet, _self_]
algo:
  name: metasdnet_dropgrad_l2f
  attenuation: task
  dropgrad: gaussian
