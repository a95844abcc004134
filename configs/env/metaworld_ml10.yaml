# @package _global_
# Meta-World's ML10: ten training tasks and five test tasks.
defaults: [/tuned/metaworld_ml10/default, _self_]
env:
  name: metaworld_ml10
