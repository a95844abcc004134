# @package _global_
# MetaSDNet with DropGrad.
defaults: [metasdnet, _self_]
algo:
  name: metasdnet_dropgrad
  dropgrad: gaussian
