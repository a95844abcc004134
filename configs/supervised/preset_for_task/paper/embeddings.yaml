# @package _global_
defaults: [/preset/leo_mini_1shot]
