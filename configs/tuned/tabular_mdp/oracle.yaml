# @package _global_
# It needs a hidden layer to read its task.
policy:
  hidden: [64, 64]
train:
  tasks: 200
