# @package _global_
# MetaSDNet's width and schedule. The backbone, and so the inner rates, stay this project's.
model:
  hidden: [512, 512]
train:
  iterations: 15000
  tasks: 8
  rate: 1.0e-4
  drop_every: 10000
