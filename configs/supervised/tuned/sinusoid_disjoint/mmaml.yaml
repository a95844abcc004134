# @package _global_
defaults: [sinusoid/mmaml]
