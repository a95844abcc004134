# @package _global_
defaults: [sinusoid/mamlpp]
