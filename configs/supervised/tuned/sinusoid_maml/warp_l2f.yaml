# @package _global_
defaults: [sinusoid/warp_l2f]
