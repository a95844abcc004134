# @package _global_
env:
  name: lever_choice
