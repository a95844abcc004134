# @package _global_
# One of several arms pays most often. An episode is one pull.
defaults: [/tuned/bandit/default, _self_]
env:
  name: bandit
