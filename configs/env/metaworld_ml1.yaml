# @package _global_
# Meta-World's ML1: hidden goals of the one task that env.task names.
defaults: [/tuned/metaworld_ml1/default, _self_]
env:
  name: metaworld_ml1
