# @package _global_
# A point has to find a goal that pays only from close by.
defaults: [/tuned/semicircle/default, _self_]
env:
  name: semicircle
