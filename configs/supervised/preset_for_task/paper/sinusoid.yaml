# @package _global_
defaults: [paper/sinusoid_maml]
