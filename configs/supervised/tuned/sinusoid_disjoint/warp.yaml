# @package _global_
defaults: [sinusoid/warp]
