# @package _global_
defaults: [sinusoid/l2f]
