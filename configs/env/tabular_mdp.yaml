# @package _global_
# A random MDP of ten states and five actions.
defaults: [/tuned/tabular_mdp/default, _self_]
env:
  name: tabular_mdp
