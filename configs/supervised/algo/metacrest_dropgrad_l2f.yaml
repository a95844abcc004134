# @package _global_
# MetaCREST with DropGrad and L2F.
defaults: [metacrest, _self_]
algo:
  name: metacrest_dropgrad_l2f
  attenuation: task
  dropgrad: gaussian
