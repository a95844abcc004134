# @package _global_
# MetaCREST with DropGrad.
defaults: [metacrest, _self_]
algo:
  name: metacrest_dropgrad
  dropgrad: gaussian
